// The pages after the first, a function for each section. later_pages.py gathers their data.
#import "base.typ": *
#import "drivers.typ": driver-bars

#let section(title, items, body) = if items != () {
  heading(title)
  body
}

#let bullets(title, items) = section(title, items, list(..items))

#let result-number(row) = {
  if row.kind == "probability" { text(size: 11pt, fill: accent, strong(row.number)) }
  if row.kind == "score" [Score #row.number \ #small[not a probability]]
  if row.kind == "quantity" { strong(row.number) }
  if row.condition != none [\ #text(size: 8pt, fill: caution, row.condition)]
  if row.interval != none [\ #small[95% interval #row.interval]]
}

#let result-basis(row) = {
  set text(size: 8.5pt)
  row.inputs.join(linebreak())
  if row.notes != () { block(above: 5pt, small(row.notes.join(" "))) }
  if row.drivers != () {
    block(above: 5pt, driver-bars(row.drivers.map(driver => (label: [#driver.name = #driver.value], ..driver))))
  }
}

#let results(rows) = section("Every model's result", rows, listing(
  ("Endpoint and model", "Result", "Based on"),
  rows.map(row => (
    [*#row.endpoint*#if row.organ != none [, #row.organ] \ #small[#row.model#if row.leading [ · on page 1]]],
    result-number(row),
    result-basis(row),
  )),
  columns: (52mm, 32mm, 1fr),
  pad: 5pt,
))

#let withheld(rows) = section("Models that give no result", rows, listing(
  ("Endpoint and model", "Why"),
  rows.map(row => (row.models.join(linebreak()), row.reason)),
  columns: (66mm, 1fr),
))

#let structures(rows) = section("Structures", rows, {
  listing(
    ("Structure and its ROIs", "Volume (cc)", "In dose grid", "Mean (Gy)", "Max (Gy)", "D95 (Gy)", "V5 (%)", "V20 (%)"),
    rows.map(row => (
      {
        row.name
        if row.made_from != none [ #h(2pt) #small(row.made_from)]
        if row.reason != none [\ #text(size: 8pt, fill: caution, row.reason)]
      },
      ..row.numbers,
    )),
    columns: (1fr,) + (auto,) * 7,
    align: (left,) + (right,) * 7,
  )
  if data.is_effective { small[All doses are effective doses, as the planning system weighted them.] }
})

#let cross-check(rows) = section("Cross-check with the planning system", rows, {
  block(sticky: true, small[The RTDOSE holds the planning system's own DVHs. No result in this report uses them.])
  listing(
    ("ROI", "Volume here (cc)", "Planning system (cc)", "Mean here (Gy)", "Planning system (Gy)"),
    rows,
    columns: (1fr,) + (auto,) * 4,
    align: (left,) + (right,) * 4,
  )
})

#let ventilation(map) = if map != none {
  block(above: 17pt, breakable: false, {
    heading[Ventilation: a surrogate from CT]
    if map.figure != none {
      svg(map.figure)
      grid(
        columns: (84mm, 1fr),
        column-gutter: 8mm,
        listing(
          (map.organ, "By volume", "By ventilation"),
          map.rows,
          columns: (1fr, auto, auto),
          align: (left, right, right),
        ),
        pad(top: 4pt, text(size: 8.5pt)[
          Made from the planning CT (#map.ct_kind), as each voxel's air fraction times its tissue fraction.
          #if not map.is_average [The method was described for a 4DCT average.]
          It is not a measured ventilation, and none of the published models or limits here uses it.
          The functional figures count each part of the lung by its value on the map.
        ]),
      )
    }
    if map.reason != none { text(size: 8.5pt, fill: caution, map.reason) }
  })
}

#let model-cards(cards) = section("Model cards", cards, for card in cards {
  block(breakable: false, below: 13pt, {
    grid(columns: (1fr, auto), column-gutter: 4mm, align: bottom, heading(level: 2, card.title), small(card.identity))
    set text(size: 8.5pt)
    block(above: 7pt, facts(card.facts))
  })
})

#let record(page) = block(above: 17pt, breakable: page.inputs.len() > 20, {
  heading[Inputs and versions]
  set text(size: 8.5pt)
  facts(page.inputs + page.record)
})

#let later-pages(page) = {
  set text(size: 9pt)
  context if query(<cautions-left-over>) != () { bullets("All cautions", data.cautions) }
  results(page.results)
  withheld(page.withheld)
  structures(page.structures)
  cross-check(page.cross_check)
  ventilation(page.ventilation)
  bullets("Choices that a person made", page.choices)
  bullets("Notes", page.notes)
  model-cards(page.cards)
  record(page)
}
