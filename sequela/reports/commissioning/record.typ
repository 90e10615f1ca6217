#import "../templates/base.typ": *

#show: document-style.with(
  title: "Commissioning record",
  running: "Sequela " + data.versions.sequela + " on " + data.machine.Name + ", " + data.date,
)

#let result(passed) = if passed { text(fill: good)[pass] } else { text(fill: bad)[*FAIL*] }

#let checks(rows, first: "Case") = text(size: 8.5pt, listing(
  (first, "Check", "Expected", "Measured", "Tolerance", "Result"),
  rows.map(row => (row.case, row.quantity, row.expected, row.measured, row.tolerance, result(row.passed))),
  columns: (36mm, 1fr, 31mm, 31mm, 17mm, 11mm),
  align: (left, left, right, right, right, right),
  pad: 3pt,
))

#let line-to-fill(label) = stack(spacing: 3pt, v(9mm), line(length: 100%, stroke: 0.5pt + muted), small(label))

#masthead("Commissioning record", data.date)
#v(4pt)
#panel(text(size: 14pt, if data.passed {
  text(fill: good)[*Passed.*] + [ All #data.check_count checks gave the expected result.]
} else {
  text(fill: bad)[*Failed.*] + [ #data.failures.len() of #data.check_count checks did not give the expected result.]
}))
#v(4pt)
#facts((
  ("Sequela", data.versions.sequela),
  ("Machine", data.machine.Name),
  ("System", data.machine.System),
  ("Python", data.machine.Python),
  ("Full results", data.json_name),
  ("Their SHA-256", data.json_sha256),
))

= Results
#listing(
  ("Topic", "Cases", "Checks", "Largest error, as a share of its tolerance", "Result"),
  data.summary.map(row => (..row.slice(0, -1), text(fill: if row.last() == "pass" { good } else { bad }, row.last()))),
  columns: (1fr, auto, auto, auto, 18mm),
  align: (left, right, right, right, right),
)

= Method
#data.method

This record covers the calculations of this installation with its built-in settings. It does not cover your network,
your planning system's exports, your own ROI aliases or models, or how well any model fits your patients. Compare the
DVHs of a few of your own plans with the planning system's, and repeat this run after each upgrade.

= Signatures
#grid(
  columns: (24mm, 1fr, 1fr, 30mm),
  column-gutter: 5mm,
  align: horizon,
  ..("Performed by", "Reviewed by").map(role => (role, ..("Name", "Signature", "Date").map(line-to-fill))).flatten(),
)

#pagebreak()
#if not data.passed [
  = Failed checks
  #checks(data.failures)
]

= Published models
#checks(data.models, first: "Model")

= The reference case in full
#checks(data.reference)

= Libraries
#small(data.versions.pairs().slice(1).map(pair => box(pair.join(" "))).join(", "))

#pagebreak()
= Every form
Each row shows a form's outcome and, of its numbers, the one that came nearest to its tolerance. The full results hold
every check.

#for (topic, forms) in data.forms [
  == #topic
  #text(size: 8pt, listing(
    ("Form", "Outcome", "Nearest to tolerance", "Expected", "Measured", "Tolerance", "Checks", "Result"),
    forms.map(form => (
      form.case,
      if form.outcome.passed { form.outcome.measured } else {
        text(fill: bad)[#form.outcome.measured \ expected #form.outcome.expected]
      },
      ..("quantity", "expected", "measured", "tolerance").map(key => if form.worst != none { form.worst.at(key) } else { "" }),
      str(form.count),
      result(form.passed),
    )),
    columns: (1.15fr, 1fr, 31mm, 16mm, 16mm, 16mm, 12mm, 10mm),
    align: (left, left, left, right, right, right, right, right),
    pad: 2.6pt,
  ))
]
