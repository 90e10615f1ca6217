"""Which ROI is which organ, and organs that are not what their names say."""

from dataclasses import replace

from sequela.engine.choices import Choices
from sequela.engine.phantoms.analytic import Box, Solid
from sequela.engine.phantoms.block_chest import LEFT_LUNG, ORGANS, RIGHT_LUNG, TUMOUR, answers
from sequela.engine.phantoms.forms.form import Build, Expected, Form, varied
from sequela.engine.phantoms.scan import steps

# Right lung, left lung, heart.
SPELLINGS = {
    "English": ("Rt Lung", "Lung-Left", "HEART"),
    "German": ("Lunge rechts", "Lunge li", "Herz"),
    "French": ("Poumon droit", "Poumon G", "Cœur"),
    "Spanish": ("Pulmón derecho", "Pulmon izquierdo", "Corazón"),
    "Italian": ("Polmone dx", "Polmone sinistro", "Cuore"),
    "Dutch": ("Long rechts", "Linker long", "Hart"),
    "Chinese": ("右肺", "左肺", "心脏"),
    "Japanese": ("右肺", "左肺", "心臓"),
}
BOTH_LUNGS = ORGANS["Lung_R"] + ORGANS["Lung_L"]
NO_GTV = {name: solid for name, solid in ORGANS.items() if name != "GTV"}
ONE_LUNG = {name: solid for name, solid in ORGANS.items() if name != "Lung_L"}
SMALL_LUNG = ORGANS | {"Lung_L": Solid((replace(LEFT_LUNG, x_mm=(35, 60), y_mm=(0, 50)),))}
HALF_LUNG = ORGANS | {"Lung_L": Solid((replace(LEFT_LUNG, z_mm=(0, 100)),))}
NODE = Solid((Box((-62, -31), (-40, 10), (-20, 40)),))
PTV = Solid((Box((-120, -60), (2, 58), (30, 90)),))
HEART_ONLY = {"Heart": answers()["Heart"]}


def _named(right: str, left: str, heart: str) -> Build:
    return varied(organs=dict(zip((right, left, "GTV", heart), ORGANS.values(), strict=True)))


FORMS = (
    *(Form(f"{language} names", _named(*names)) for language, names in SPELLINGS.items()),
    Form(
        "Both lungs as one ROI",
        varied(organs={"Lungs": BOTH_LUNGS, "GTV": ORGANS["GTV"]}),
        Expected(organs={"Lungs-GTV": answers()["Lungs-GTV"]}),
    ),
    Form(
        "Lungs drawn around the GTV",
        varied(organs=ORGANS | {"Lung_R": Solid((RIGHT_LUNG,), (TUMOUR,))}),
        Expected(organs={"Lungs-GTV": answers()["Lungs-GTV"]}),
    ),
    Form(
        "Two GTVs",
        varied(organs=ORGANS | {"GTVn": NODE}),
        Expected(organs=answers(ORGANS | {"GTV": ORGANS["GTV"] + NODE})),
    ),
    Form("No GTV", varied(organs=NO_GTV | {"PTV": PTV}), Expected(organs=answers(NO_GTV))),
    Form(
        "Planning helpers",
        varied(organs={"Lung_R - PTV": ORGANS["Lung_R"] - PTV, "Heart_PRV05": NODE, "PTV": PTV} | ORGANS),
    ),
    Form(
        "Unknown names",
        _named("OAR 1", "OAR 2", "Heart"),
        Expected("cautions", ("organ_missing",), HEART_ONLY, ("Lungs-GTV",), "none"),
    ),
    Form(
        "Unknown names, ROIs chosen",
        _named("OAR 1", "OAR 2", "Heart"),
        choices=lambda chest: Choices(rois={"Lung_R": ("OAR 1",), "Lung_L": ("OAR 2",)}),
    ),
    Form(
        "Sides swapped",
        _named("Lung_L", "Lung_R", "Heart"),
        Expected("cautions", ("wrong_side",), HEART_ONLY, risks="none"),
    ),
    Form(
        "A lung whose HU is not lung",
        varied(lungs=(RIGHT_LUNG,)),
        Expected("cautions", ("not_lung",), HEART_ONLY, risks="none"),
    ),
    Form(
        "One lung drawn",
        varied(organs=ONE_LUNG),
        Expected("cautions", ("one_lung",), HEART_ONLY, ("Lungs-GTV",), "none"),
    ),
    Form(
        "One lung, pneumonectomy confirmed",
        varied(organs=ONE_LUNG, lungs=(RIGHT_LUNG,)),
        Expected(organs=answers(ONE_LUNG)),
        lambda chest: Choices(pneumonectomy=True),
    ),
    Form(
        "Lungs cut off by the scan's end",
        varied(slices_mm=steps(-45, 125, 10)),
        Expected("cautions", ("cut_off",), {}, ("Lungs-GTV",), "none"),
    ),
    Form(
        "A lung drawn in part",
        varied(organs=HALF_LUNG),
        Expected("cautions", ("drawn_in_part",), HEART_ONLY, ("Lungs-GTV",), "none"),
    ),
    Form("A lung of odd volume", varied(organs=SMALL_LUNG), Expected("cautions", ("odd_volume",), answers(SMALL_LUNG))),
)
