import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from sequela.engine.errors import InputError
from sequela.reports.dvh_plot import save_dvh_plot
from sequela.reports.figures.axial import slice_figure
from sequela.reports.figures.dvh import dvh_figure_with_legend
from sequela.reports.figures.risk import risk_figure
from sequela.reports.figures.style import as_svg, figure_style
from tests.reports import examples
from tests.reports.examples import changed

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

CURVE = ((0, 100), (30, 40), (60, 0))


@figure_style()
def pixels(figure):
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].astype(int)


def test_a_dose_in_the_left_front_shows_beside_the_letters_l_and_a():
    picture = examples.picture()
    for outlined, shown in (({}, picture), ({"PTV60": "#ff0000"}, without_dose(picture))):
        figure = slice_figure(shown, outlined, "Dose (Gy)", (86, 72))
        image = pixels(figure)
        image = image[: int(0.85 * len(image))]  # above the colour bar
        rows, columns = np.nonzero(image[..., 0] - image[..., 2] > 80)
        assert columns.min() > image.shape[1] / 2
        assert rows.mean() < image.shape[0] / 2
    letters = {text.get_text(): text.get_position() for text in figure.axes[0].texts}
    assert letters["R"][0] < 0.5 < letters["L"][0]
    assert letters["P"][1] < 0.5 < letters["A"][1]


def without_dose(picture, value=0.0):
    return changed(picture, dose_gy=changed(picture.dose_gy, values=np.full((4, 4), value)))


@pytest.mark.parametrize("value", [0.0, np.nan, 1e-4, 60.0])
def test_a_flat_or_missing_dose_is_drawn(value):
    picture = changed(without_dose(examples.picture(), value), ct_hu=None, outlines_mm={})
    assert as_svg(slice_figure(picture, {}, "Dose (Gy)", (86, 72))).rstrip().endswith("</svg>")


@pytest.mark.parametrize(("prediction", "percent"), [(examples.QUANTEC, [20.59]), (examples.APPELT, [20.59, 65.78])])
def test_the_plan_is_marked_on_its_curve(prediction, percent):
    [mark] = [line for line in risk_figure([prediction], (88, 50)).axes[0].lines if line.get_marker() == "o"]
    assert set(mark.get_xdata()) == {20}
    assert list(mark.get_ydata()) == pytest.approx(percent)


def test_roi_names_stay_text():
    names = [r"$\broken{$", "_hidden", "Лёгкое", "左肺"]
    figure = dvh_figure_with_legend(dict.fromkeys(names, CURVE), title=r"$\x$ " + "\U00013000", dose_label="Dose (Gy)")
    assert as_svg(figure)
    assert [text.get_text() for text in figure.axes[0].get_legend().texts] == names


def test_forty_curves_all_look_different():
    lines = dvh_figure_with_legend({str(index): CURVE for index in range(40)}, "", "Dose (Gy)").axes[0].lines
    assert len({(line.get_color(), line.get_linestyle()) for line in lines}) == 40


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.svg", b"<?xml"), ("a.pdf", b"%PDF")])
def test_the_suffix_gives_the_format(tmp_path, name, start):
    save_dvh_plot({"Lung": CURVE, "左肺": CURVE, "Withheld": ()}, tmp_path / name, title="Plan")
    assert (tmp_path / name).read_bytes().startswith(start)


def test_a_plot_is_opaque_for_dark_viewers(tmp_path):
    save_dvh_plot({}, tmp_path / "a.png")
    assert Image.open(tmp_path / "a.png").getextrema()[3] == (255, 255)


@pytest.mark.parametrize(("name", "message"), [("a.docx", "must end in"), ("absent/a.png", "No such file")])
def test_a_bad_path_is_refused_with_the_cause(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        save_dvh_plot({"Lung": CURVE}, tmp_path / name)
