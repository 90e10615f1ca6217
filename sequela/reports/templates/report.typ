#import "base.typ": *
#import "first_page.typ": first-page
#import "later_pages.typ": later-pages

#show: document-style.with(title: data.title, running: data.running)

#first-page(data.first)
#pagebreak()
#later-pages(data.later)
