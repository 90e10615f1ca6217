"""The analytic case in each form that clinics export, with what must come of it."""

from sequela.engine.phantoms.forms import contours, doses, encodings, grids, links, organs, plans
from sequela.engine.phantoms.forms.form import Expected, Form

TOPICS: dict[str, tuple[Form, ...]] = {
    "Dose summation": doses.FORMS,
    "Plans": plans.FORMS,
    "Geometry": grids.FORMS,
    "Contours": contours.FORMS,
    "Organs": organs.FORMS,
    "Links between objects": links.FORMS,
    "Transfer syntaxes": encodings.FORMS,
}
FORMS = {form.name: form for forms in TOPICS.values() for form in forms}

__all__ = ["FORMS", "TOPICS", "Expected", "Form"]
