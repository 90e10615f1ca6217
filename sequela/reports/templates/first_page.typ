// Page one, for an oncologist with thirty seconds. first_page.py gathers its data.
#import "base.typ": *
#import "drivers.typ": driver-bars

#let identification(page) = grid(
  columns: (1fr, 1fr),
  column-gutter: 6mm,
  row-gutter: 7.5pt,
  align: (x, y) => if y == 0 { bottom } else { top },
  caption[Patient], [#caption(if page.plan.parts == () [Plan] else [Course]) #h(3pt) #strong(page.plan.label)],
  text(size: if page.patient.name.len() > 60 { 11pt } else { 15pt }, strong(page.patient.name)),
  text(size: 15pt, strong(page.plan.dose)),
  page.patient.details, (..page.plan.parts, page.plan.details).join(linebreak()),
)

// Shows the first `shown` cautions; the later pages then list them all.
#let status(page, shown) = {
  let count = data.cautions.len()
  if count == 0 and page.unconfirmed == none {
    return panel[*Assessed*, with no cautions.]
  }
  panel(fill: caution-wash, {
    text(fill: caution, strong({
      if count == 0 [Assessed.] else if count == 1 [Assessed, with one caution.] else [Assessed, with #count cautions.]
      if page.unconfirmed != none [ #page.unconfirmed]
    }))
    if shown < count {
      if shown == 0 [ They are listed on page 2.] else [ The first are here; page 2 lists them all.]
      [#metadata(none) <cautions-left-over>]
    }
    if shown > 0 {
      set text(size: 9pt)
      block(above: 6pt, list(spacing: 0.55em, ..data.cautions.slice(0, shown)))
    }
  })
}

// Only a probability is set large and in colour. A score is boxed, and a quantity carries its unit.
#let number(card, result, size) = box({
  if card.kind == "probability" {
    text(size: size, fill: accent, strong(result.number))
  } else if card.kind == "score" {
    box(stroke: 0.7pt + muted, radius: 2pt, inset: (x: 5pt), outset: (y: 4pt), text(size: 0.7 * size, result.number))
  } else {
    text(size: 0.8 * size, strong(result.number))
  }
  if result.organ != none [ #small(result.organ)]
})

#let card-words(card, size) = {
  set block(spacing: 6pt)
  block(text(size: 11.5pt, strong(card.endpoint)))
  block(above: 0.3 * size + 2pt, below: 0.15 * size + 4pt, card.results.map(result => number(card, result, size)).join([#h(8pt) ]))
  block({
    upper(card.kind_words.first()) + card.kind_words.slice(1)
    if card.condition != none [ #text(fill: caution, strong(card.condition))]
  })
  set text(size: 8.5pt)
  if card.outcome != none { block(above: 10pt, card.outcome) }
  set text(fill: muted)
  block[Model: #card.model#if card.is_site_model [, this site's own]]
  for remark in card.remarks { block(remark) }
  for line in card.sparing { block(text(fill: ink, line)) }
}

#let card-picture(card) = if card.curve != none { svg(card.curve) } else if card.drivers != () {
  driver-bars(card.drivers.map(driver => (label: driver.name, ..driver)))
}

#let cards(all) = {
  let style = (fill: wash, inset: (x: 9pt, y: 9pt))
  if all.len() == 1 {
    let card = all.first()
    panel(pad(y: 2pt, grid(columns: (1fr, 88mm), column-gutter: 5mm, card-words(card, 42pt), card-picture(card))))
    return
  }
  for row in all.chunks(3) {
    // Words and pictures are rows of their own, so that the curves line up.
    block(spacing: 3mm, grid(
      columns: (1fr,) * calc.min(all.len(), 3),
      column-gutter: 3mm,
      ..row.enumerate().map(((x, card)) => grid.cell(
        x: x, y: 0, fill: wash, inset: (x: 9pt, top: 9pt, bottom: 4pt),
        card-words(card, if all.len() == 2 { 28pt } else { 22pt }),
      )),
      ..row.enumerate().map(((x, card)) => grid.cell(
        x: x, y: 1, fill: wash, inset: (x: 9pt, bottom: 6pt), card-picture(card),
      )),
    ))
  }
}

#let risks(page) = {
  [= Risk of toxicity]
  if page.cards != () { cards(page.cards) }
  if page.cards == () or page.no_estimate != () {
    block(above: if page.cards == () { 7pt } else { 3mm }, panel({
      if page.cards == () { block(below: 8pt, text(size: 14pt, strong(page.without_cards))) }
      let lead = if page.cards == () [.] else [: no estimate.]
      for row in page.no_estimate { block(spacing: 6pt)[*#row.endpoints#lead* #row.reason] }
    }))
  }
}

#let verdict(word) = {
  let colour = (within: good, borderline: caution, above: bad).at(word)
  let words = (within: "Within", borderline: "Borderline", above: "Above").at(word)
  [#dot(colour) #h(2pt) #text(fill: colour, weight: if word == "within" { "regular" } else { "semibold" }, words)]
}

#let metrics(page) = if page.guidance != () {
  [= #page.dose_name beside published guidance]
  listing(
    ("Organ", "Metric", "This plan", "", "Guidance", "Source", ""),
    page.guidance.map(row => (row.organ, row.metric, strong(row.value), [], row.limit, row.source, verdict(row.verdict))),
    columns: (1.2fr, 0.9fr, auto, 8mm, 32mm, 1.2fr, 22mm),
    align: (left, left, right, left, left, left, left),
    pad: 4.2pt,
  )
} else if page.organs != () {
  [= #page.dose_name to organs]
  listing(("Organ", "Mean", "Maximum", "V5Gy", "V20Gy"), page.organs, columns: (2fr,) + (1fr,) * 4, align: (left,) + (right,) * 4)
}

#let missing(words) = block(width: 100%, height: 30mm, fill: wash, radius: 3pt, align(center + horizon, small(words)))

#let pictures(page) = {
  let slice-title = if page.slice == none [Axial slice] else [#page.slice_title#if not page.has_ct [, without CT]]
  block(above: 17pt, grid(
    columns: (1fr, 1fr),
    column-gutter: 6mm,
    row-gutter: 6pt,
    [= Dose-volume histogram], [= #slice-title],
    if page.dvh == none { missing[No structure has a dose-volume histogram.] } else { svg(page.dvh) },
    if page.slice == none { missing[No picture could be drawn.] } else { svg(page.slice) },
  ))
  if page.legend == () { return }
  set text(size: 8.5pt)
  block(above: 5pt, below: 5pt, small[Structures, each with its mean #lower(page.dose_name)])
  grid(
    columns: (1fr,) * 4,
    column-gutter: 6mm,
    row-gutter: 5pt,
    ..page.legend.map(entry => context grid(
      columns: (12pt, calc.min(measure(entry.name).width + 2pt, 23mm), auto),
      column-gutter: 3pt,
      align: horizon,
      line(length: 10pt, stroke: 2pt + rgb(entry.colour)), one-line(entry.name), text(fill: muted, entry.mean),
    )),
  )
}

// `gap` is spare height, shared out between the sections.
#let contents(page, shown, gap: 0pt) = {
  masthead(data.title)[#page.created · #page.revision]
  block(above: 13pt + gap / 2, below: 14pt + gap / 2, identification(page))
  status(page, shown)
  for section in (risks(page), metrics(page), pictures(page)) { if section != none { v(gap) + section } }
}

// Always one page. It shrinks a little to keep every caution; past that, cautions move on, and last it shrinks more.
#let first-page(page) = layout(space => {
  let height(body) = measure(body, width: space.width).height
  let others = height(contents(page, 0)) - height(status(page, 0))
  let shown = 0
  while shown < data.cautions.len() and others + height(status(page, shown + 1)) <= space.height / 0.86 { shown += 1 }
  let needed = height(contents(page, shown))
  let factor = calc.min(1, space.height / needed)
  let gap = calc.max(0pt, calc.min(12pt, (space.height - needed) / 4.5))
  let body = block(width: space.width / factor, height: space.height / factor, contents(page, shown, gap: gap))
  place(top + left, scale(factor * 100%, origin: top + left, reflow: true, body))
})
