import pytest
from hypothesis import given
from hypothesis import strategies as st

from sequela.engine.errors import InputError
from sequela.engine.organs.names import ORGANS, _folded, _spelled, name_rois, organ_name

SPELLINGS = {
    "Lung_L": [
        "Lung L",
        "Lt Lung",
        "Lung-Left",
        "LUNG_LT",
        "Lunge li.",
        "Poumon G",
        "Pulmón izq",
        "Ｌｕｎｇ　Ｌ",
        "左肺",
    ],
    "Lung_R": ["r_lung", "Rechte Lunge", "Polmone DX", "Long re", "肺（右）"],
    "Lungs": ["Lungs", "Lung", "Total Lung", "Lungen", "Lunge gesamt", "Poumons", "Longen", "双肺", "Lung L+R"],
    "Lungs-GTV": ["Lungs-GTV", "Lung minus GTV", "Total lung - GTVs", "Lunge ohne GTV"],
    "Lungs-ITV": ["LUNGS-ITV's", "Lungs-iGTV"],
    "Lungs-PTV": ["Lungs_sub_PTV"],
    "Parotid_L": ["LeftParotid", "Parotis links", "Parotide gauche", "Parótida izquierda", "左耳下腺", "左腮腺"],
    "Parotid_R": ["Parotid (R)", "Rt Parotid Gland", "Parotide dx"],
    "Glnd_Submand_L": ["Submandibular_L", "SMG L", "左顎下腺"],
    "Esophagus": ["Oesophagus", "Ösophagus", "Œsophage", "Slokdarm", "食道"],
}


def named(*names, chosen=None, aliases=None):
    return name_rois(names, chosen or {}, aliases or {})


@pytest.mark.parametrize(("organ", "name"), [(organ, name) for organ in SPELLINGS for name in SPELLINGS[organ]])
def test_common_spellings(organ, name):
    assert named(name).rois == {organ: (name,)}


def test_no_spelling_means_two_organs():
    meanings = {}
    for organ, spelling in _spelled():
        meanings.setdefault(_folded(spelling), set()).add(organ)
    assert {spelling: organs for spelling, organs in meanings.items() if len(organs) > 1} == {}


@given(st.sampled_from(["Lung L", "Parotid Right", "Lungs GTV"]), st.sampled_from(" _-./"), st.booleans())
def test_case_spacing_and_punctuation_do_not_matter(name, gap, upper):
    typed = f" {name.replace(' ', gap * 2)} "
    assert named(typed.upper() if upper else typed.lower()).rois.keys() == named(name).rois.keys() != set()


@pytest.mark.parametrize(
    "name",
    ["Parotid(R) - CTV", "Lung_R-PTV", "Lungs+GTV", "Parotid_L_opt", "Heart_PRV", "Lens_L", "Parotid_I", "HEART4"],
)
def test_helpers_and_near_matches_are_no_organ(name):
    assert named(name).rois == {}


def test_a_near_match_is_suggested_and_a_helper_is_not():
    naming = named("Lung_L1", "Partoid_R", "Parotid(L) - CTV", "Parotid_L_opt", "Lens_L", "Larynx")
    assert naming.suggestions("Lung_L") == ("Lung_L1",)
    assert naming.suggestions("Parotid_R") == ("Partoid_R",)
    assert not {"Parotid(L) - CTV", "Parotid_L_opt"} & set(naming.suggestions("Parotid_L"))


@pytest.mark.parametrize(
    ("name", "organs"),
    [("Lung_R_JS", ["Lung_R"]), ("Parotid_L_MVD", ["Parotid_L"]), ("Lung_L-PTV", []), ("Parotids", [])],
)
def test_one_side_is_never_suggested_for_both_nor_both_for_one(name, organs):
    assert [organ for organ in ORGANS if named(name).suggestions(organ)] == organs


def test_a_choice_beats_an_alias_which_beats_tg263_which_beats_a_spelling():
    names = "Lt Lung", "lung_l", "OAR 1", "OAR 2"
    aliases = {"Lung_L": ["oar1"]}
    assert named(*names).rois == {"Lung_L": ("lung_l",)}
    assert named(*names, aliases=aliases).rois == {"Lung_L": ("OAR 1",)}
    assert named(*names, aliases=aliases, chosen={"Lung_L": ["OAR 2"]}).rois == {"Lung_L": ("OAR 2",)}
    assert named(*names, chosen={"Lung_L": []}).rois == {"Lung_L": ()}


@pytest.mark.parametrize("names", [("Lt Lung", "Left lung"), ("Lung_L [ROI 1]", "Lung_L [ROI 2]")])
def test_two_equally_good_names_are_left_to_a_person(names):
    naming = named(*names)
    assert (naming.rois, naming.rivals) == ({}, {"Lung_L": names})


def test_targets_and_their_helpers():
    targets = {"GTV-1": "GTV", "gtvn": "GTV", "iGTV": "ITV", "CTV 54": "CTV", "PTV_7000": "PTV", "PTV optic": "PTV"}
    targets |= {"GTV-Parotid": "GTV", "GTV1+2": "GTV", "PTV_sparing": "PTV"}
    helpers = "PTV_eval", "PTV ring", "PTV-GTV", "GTV+5mm", "GTV+5", "PTV-Lung", "zPTV", "GTV_old", "PTV54 - PTV70"
    assert named(*targets, *helpers).targets == targets
    assert named("GTV", "Tumour", chosen={"GTV": ["Tumour"]}).targets == {"Tumour": "GTV"}


def test_an_organ_that_a_person_types():
    assert (organ_name("lung l"), organ_name("gtv")) == ("Lung_L", "GTV")
    with pytest.raises(InputError, match=r"'Liver' is not an organ.*Parotid_L"):
        organ_name("Liver")
