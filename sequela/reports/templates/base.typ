// The look of every Sequela document. figures/style.py has the same colours, and fonts.py the same families.

#let data = json(bytes(sys.inputs.data))

#let ink = rgb("#1c2833")
#let muted = rgb("#5d6b78")
#let rule = rgb("#d9dfe5")
#let accent = rgb("#14587f")
#let caution = rgb("#a35c00")
#let good = rgb("#1d7a55")
#let bad = rgb("#b3261e")
#let wash = rgb("#f3f6f9")
#let caution-wash = rgb("#fdf5e6")

#let small(body) = text(size: 8pt, fill: muted, body)
#let caption(body) = text(size: 7pt, fill: muted, weight: "semibold", tracking: 0.5pt, upper(body))
#let dot(colour) = box(circle(radius: 2.3pt, fill: colour), baseline: -0.3pt)

// A figure from figures.style.as_svg, at its own size unless told otherwise.
#let svg(source, ..options) = image(bytes(source), format: "svg", ..options)

// One line, cut short with an ellipsis where it would not fit.
#let one-line(string) = layout(space => {
  let letters = string.clusters()
  let shown = string
  while measure(shown).width > space.width and letters.len() > 1 {
    letters = letters.slice(0, calc.floor(letters.len() * 0.93))
    shown = letters.join() + "…"
  }
  shown
})

#let panel(fill: wash, body) = block(width: 100%, fill: fill, radius: 3pt, inset: (x: 9pt, y: 7.5pt), body)

// A table with a header that repeats on each page. `rows` is an array of arrays of cells.
#let listing(header, rows, columns: auto, align: left, pad: 4pt) = table(
  columns: if columns == auto { header.len() } else { columns },
  align: align,
  inset: (x, y) => (left: if x == 0 { 0pt } else { 5pt }, right: if x == header.len() - 1 { 0pt } else { 5pt }, y: pad),
  stroke: (x, y) => (bottom: if y == 0 { 0.5pt + muted } else { 0.4pt + rule }),
  table.header(..header.map(small)),
  ..rows.flatten().map(cell => table.cell(breakable: false, cell)),
)

// Labels beside their values. `pairs` is an array of (label, value).
#let facts(pairs, label-width: 27mm) = grid(
  columns: (label-width, 1fr),
  column-gutter: 6pt,
  row-gutter: 5.5pt,
  ..pairs.map(((name, value)) => (text(fill: muted, name), value)).flatten(),
)

// `#show: document-style.with(title: .., running: ..)`. `running` heads every page but the first.
#let document-style(title: "", running: "", body) = {
  set document(title: title, author: "Sequela")
  set text(
    font: ("Source Sans Pro", "DejaVu Sans", "Noto Sans CJK JP"),
    size: 9.5pt,
    fill: ink,
    lang: "en",
    ligatures: false,
  )
  set par(leading: 0.5em, spacing: 0.8em)
  set list(marker: text(fill: muted)[•], spacing: 0.65em, body-indent: 0.55em)
  set page(
    paper: "a4",
    margin: (x: 16mm, top: 17mm, bottom: 18mm),
    header: context if here().page() > 1 {
      small(grid(columns: (1fr, auto), column-gutter: 8mm, one-line(running), title))
    },
    footer: context {
      set text(size: 8pt, fill: muted)
      line(length: 100%, stroke: 0.4pt + rule)
      v(-2pt)
      [*For research use only.* Sequela is not cleared or CE-marked as a medical device, and gives no treatment advice.]
      h(1fr)
      counter(page).display((n, total) => [Page #n of #total], both: true)
    },
  )
  show heading: set text(weight: "semibold")
  show heading.where(level: 1): set text(size: 11.5pt, fill: accent)
  show heading.where(level: 1): set block(above: 17pt, below: 7pt)
  show heading.where(level: 2): set text(size: 10pt)
  show heading.where(level: 2): set block(above: 12pt, below: 6pt)
  set strong(delta: 200)
  // Long unbroken words, such as UIDs and some ROI names, may wrap anywhere.
  show regex("[^\s\u{200b}]{31,}"): word => word.text.clusters().map(box).join()
  body
}

// The band at the top of a first page.
#let masthead(title, aside) = {
  grid(
    columns: (1fr, auto),
    align: bottom,
    text(size: 12.5pt, fill: accent)[*Sequela* #h(5pt) #text(fill: muted, title)], small(aside),
  )
  v(-2pt)
  line(length: 100%, stroke: 1pt + accent)
}
