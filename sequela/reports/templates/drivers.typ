#import "base.typ": *

// What pushed a trained model's result down (to the left) or up (to the right).
#let driver-bars(drivers) = {
  let greatest = calc.max(1e-12, ..drivers.map(driver => calc.abs(driver.contribution)))
  let bar(push, colour) = rect(width: 100% * calc.max(push, 0) / greatest, height: 5.5pt, fill: colour)
  set text(size: 8pt)
  grid(
    columns: (1fr, 9mm, 9mm),
    align: (left + horizon, right + horizon, left + horizon),
    inset: (x, y) => (y: 2.2pt, right: if x == 0 { 4pt } else { 0pt }),
    stroke: (x, y) => if x == 2 and y > 0 { (left: 0.5pt + muted) },
    small[Main drivers], small[lower #h(2pt)], small[#h(2pt) higher],
    ..drivers
      .map(driver => (driver.label, bar(-driver.contribution, muted.lighten(35%)), bar(driver.contribution, accent)))
      .flatten(),
  )
}
