from matplotlib.image import imread

from inkstar.evaluation.plots import save_plots
from inkstar.evaluation.tables import Estimate, Table


def test_only_tables_with_a_plot_type_are_saved(tmp_path):
    rows = [[5, Estimate(0.2, 0.1, 0.3), None], [10, 0.4, 1]]
    tables = [
        Table("lines", "By size", ["Size", "A", "B"], rows, note="A note.", plot="line"),
        Table("bars", "By name", ["Name", "A"], [[r"$\broken{$", Estimate(0.2, 0.1, 0.3)]], plot="bar"),
        Table("plain", "No plot", ["Size", "A", "B"], rows),
    ]
    paths = save_plots(tables, tmp_path / "new")
    assert [path.name for path in paths] == ["lines.png", "bars.png"]
    for image in map(imread, paths):
        assert (image[..., 2] - image[..., 0] > 0.3).any(), "the first series must be drawn in blue"
