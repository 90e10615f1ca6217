// Plans side by side. files.py gathers the data.
#import "../templates/base.typ": *

#show: document-style.with(title: data.title, running: data.running)

#let swatch(place) = {
  let style = data.lines.at(place)
  let dash = if style.dashes != () { style.dashes.map(length => length * 1.5pt) }
  box(baseline: -3pt, line(length: 19pt, stroke: (paint: rgb(style.colour), thickness: 1.5pt, dash: dash)))
}

#let marks(numbers) = if numbers != () { text(fill: muted, weight: "regular", super(typographic: false, size: 7pt, numbers.map(str).join(","))) }

#let entry(cell, is-key) = {
  set text(size: 12pt, weight: "semibold") if is-key
  set text(fill: accent) if cell.is_change and cell.text != "–"
  cell.text
  marks(cell.marks)
  if cell.condition != none { block(above: 4pt, text(size: 7.5pt, fill: caution, weight: "semibold", cell.condition)) }
}

#let explained(part) = {
  set text(size: 8pt, fill: muted)
  set block(spacing: 5pt)
  v(3pt)
  for (place, note) in part.footnotes.enumerate(start: 1) { block[#marks((place,)) #note] }
  if part.remarks != () { block(part.remarks.join(" ")) }
}

#masthead(data.title, data.created)
#block(above: 13pt, below: 12pt, stack(
  spacing: 7.5pt,
  caption[Patient],
  text(size: if data.patient.name.len() > 60 { 11pt } else { 15pt }, strong(data.patient.name)),
  data.patient.details,
))

#listing(
  ("", "Plan", "Dose", ""),
  data.plans.enumerate().map(((place, plan)) => (
    [#box(width: 12pt, strong(plan.letter)) #swatch(place)],
    [#strong(plan.label)#if place == 0 { text(fill: muted)[, the reference] }],
    (plan.dose, ..plan.parts.map(small)).join(linebreak()),
    text(fill: muted, plan.details),
  )),
  columns: (14mm, 1fr, 1fr, auto),
)

#if data.cautions != () {
  panel(fill: caution-wash, {
    text(fill: caution, strong(if data.cautions.len() == 1 [One caution] else [#data.cautions.len() cautions]))
    set text(size: 9pt)
    block(above: 6pt, list(spacing: 0.55em, ..data.cautions))
  })
}

// With more than two plans there is no room for a change beside its risk, so it goes beneath.
#let is-stacked = data.plans.len() > 2
#let risk-cells(row) = if is-stacked {
  let stacked(value, change) = stack(
    spacing: 6pt,
    entry((..value, condition: if change.condition == none { value.condition }), row.is_key),
    if change.text != "–" or change.marks != () { entry(change, false) },
  )
  (entry(row.cells.first(), row.is_key), ..row.cells.slice(1).chunks(2).map(pair => stacked(..pair)))
} else {
  row.cells.map(cell => entry(cell, row.is_key))
}
#let risk-header = if is-stacked { ("A", ..data.columns.slice(1).chunks(2).map(pair => pair.join(", and "))) } else { data.columns }

= Risk of toxicity
#listing(
  ("Endpoint and model", ..risk-header),
  data.risks.rows.map(row => (
    [#if row.is_key { strong(row.name) } else { row.name } \ #small[#row.outcome \ #row.detail#marks(row.marks)]],
    ..risk-cells(row),
  )),
  columns: (if is-stacked { 52mm } else { 70mm }, 1fr, ..(if is-stacked { (1.5fr,) * (data.plans.len() - 1) } else { (1fr, 1.7fr) })),
  align: (x, y) => if x == 0 { left } else { right },
  pad: 5pt,
)
#explained(data.risks)

#if data.dvhs != () {
  block(sticky: true, above: 17pt, below: 7pt, grid(
    columns: (1fr, auto),
    align: bottom,
    [= Dose-volume histograms],
    data.plans.enumerate().map(((place, plan)) => [#swatch(place) #strong(plan.letter)]).join(h(10pt)),
  ))
  grid(
    columns: (1fr,) * 3,
    column-gutter: 3mm,
    row-gutter: 3mm,
    ..data.dvhs.map(plot => block(breakable: false, stack(
      spacing: 2pt,
      pad(left: 10mm, text(size: 8.5pt, weight: "semibold", one-line(plot.name))),
      svg(plot.svg),
    ))),
  )
}

#if data.metrics.rows != () {
  [= Dose metrics]
  set text(size: 8.5pt)
  listing(
    ("Structure", "Metric", ..data.columns),
    data.metrics.rows.map(row => (
      if row.name == "" { text(fill: muted, row.structure) } else { strong(row.name) }, row.detail, ..row.cells.map(cell => entry(cell, false)),
    )),
    columns: (26mm, 32mm, ..data.columns.map(name => if name.len() > 1 { 1.35fr } else { 1fr })),
    align: (x, y) => if x < 2 { left } else { right },
    pad: 3pt,
  )
  explained(data.metrics)
}

= Inputs
#text(size: 8.5pt, facts(data.record.map(((name, lines)) => (name, lines.join(linebreak())))))
