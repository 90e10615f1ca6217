#import "../templates/base.typ": *

#show: document-style.with(title: data.title, running: data.model + ", " + data.date)

#let bar(share, fill: accent) = box(width: 100%, height: 5pt, fill: wash, align(left, rect(width: share * 100%, height: 100%, fill: fill)))

// An interval and its estimate, beside the line of chance.
#let whisker((low, value, high), chance, colour) = box(width: 100%, height: 6pt, {
  place(left + horizon, dx: chance * 100%, line(angle: 90deg, length: 14pt, stroke: 0.5pt + muted))
  place(left + horizon, dx: low * 100%, line(length: (high - low) * 100%, stroke: 1pt + colour))
  place(left + horizon, dx: value * 100% - 2.3pt, circle(radius: 2.3pt, fill: colour))
})

#masthead(data.title, data.date)
#v(4pt)
#panel(grid(
  columns: (auto, 1fr),
  column-gutter: 9mm,
  align: horizon,
  stack(spacing: 6pt, text(size: 21pt, fill: accent)[*#data.metric #data.value*], small(data.interval)),
  stack(spacing: 7pt, text(size: 11pt, strong(data.model)), data.finding),
))
#if data.cautions.len() > 0 {
  panel(fill: caution-wash, list(..data.cautions))
}
#v(4pt)
#facts(data.facts, label-width: 22mm)

#v(8pt)
#grid(columns: data.plots.len() * (1fr,), ..data.plots.values().map(svg))
#if "roc" in data.plots {
  small[
    Calibration: groups of patients by predicted risk, with 95% intervals; points on the dotted line are right.
    Decision curve: a model is worth using at the risks where it lies above both acting on all and acting on none.
  ]
}

#let count = data.figures.header.len() - 2
#listing(
  data.figures.header,
  data.figures.rows.map(row => (..row.slice(0, -1), pad(left: 4mm, small(row.last())))),
  columns: (38mm, ..count * (22mm,), 1fr),
  align: (left, ..count * (right,), left),
  pad: 3.5pt,
)

#if "comparison" in data and data.comparison.rows.len() > 1 [
  #let (rows, chance, ticks) = data.comparison
  #let axis = box(width: 100%, height: 6pt, for (at, label) in ticks {
    place(left + horizon, dx: at * 100% - 4mm, box(width: 8mm, align(center, label)))
  })
  #block(breakable: false, above: 17pt)[
    = Variants side by side
    #text(size: 8.5pt, listing(
      ("Variant", "", "Patients", data.metric + " (95% interval)", axis, "This model's lead"),
      rows.enumerate().map(((index, row)) => {
        let shown = if index == 0 { strong } else { it => it }
        let colour = if index == 0 { accent } else { muted }
        let (patients, figure, plot, gain) = if row.reason == none {
          (row.patients, shown(row.text), whisker(row.places, chance, colour), row.gain)
        } else { ("–", text(fill: muted)[Not run], "", "") }
        (shown(row.name), shown(row.title), patients, figure, plot, if index == 0 [*the saved model*] else { gain })
      }),
      columns: (19mm, 1fr, 14mm, 31mm, 30mm, 35mm),
      align: (left, left, right, right, left, right),
      pad: 3.5pt,
    ))
    #small[
      The saved variant was fixed before validation. Picking another for its score here would flatter that score.
      A lead is paired on the same folds, so it is given only where the patients are the same.
      #for row in rows.filter(row => row.reason != none) [\ #row.name: #row.reason]
    ]
  ]
]

#if "features" in data [
  #block(breakable: false, above: 17pt)[
    = Features and their stability
    #text(size: 8.5pt, listing(
      ("Feature", "More of it gives a", "Relative influence", "Folds that used it", ""),
      data.features.map(row => (
        row.name,
        row.direction + " result",
        bar(row.influence),
        bar(row.share, fill: if row.share < 0.5 { caution } else { good }),
        str(calc.round(row.share * 100)) + "%",
      )),
      columns: (1fr, 25mm, 27mm, 27mm, 9mm),
      align: (left, left, left, left, right),
      pad: 3pt,
    ))
    #small[
      #if data.features_used > data.features.len() [The #data.features.len() most influential of #data.features_used.]
      Influence is how far the score moves when the feature is held at its median. A feature that under half of the
      folds used may be there by luck, or stand in for others like it.
    ]
  ]
]

#if data.left_out.len() > 0 [
  = Rows left out
  #listing(("Reason", "Rows"), data.left_out, columns: (1fr, auto), align: (left, right), pad: 3pt)
  #small[The file cohort.csv names each one.]
]

= Method
#data.method
#if "settings" in data { parbreak(); small("Settings: " + data.settings) }
