import re

import numpy as np
import pytest

from cluster_cli.errors import UsageError
from cluster_cli.report.regions import write_regions
from cluster_cli.run.labelled import view_of_groups
from cluster_cli.sky.field import SkyField, TableField


def test_a_cluster_that_points_north_east(tmp_path):
    """DS9's angle runs from west through north, so 30 degrees east of north is 120."""
    along, across = np.array([[0.02, -0.02, 0, 0], [0, 0, 0.01, -0.01]])
    offsets = (along + 1j * across) * np.exp(1j * np.radians(30))
    view = view_of_groups("a}\nb", "find", SkyField.of(offsets.imag + 10, offsets.real), np.zeros(4, int))
    write_regions(view, tmp_path / "one.reg")
    header, _, frame, region = (tmp_path / "one.reg").read_text().splitlines()
    assert (header, frame) == ("# Region file format: DS9 version 4.1", "icrs")
    numbers = re.fullmatch(r'ellipse\((.*),(.*),(.*)",(.*)",(.*)\) # color=#\w{6} text=\{0\}', region).groups()
    assert [float(number) for number in numbers] == pytest.approx([10, 0, 72, 36, 120], abs=0.01)


def test_plain_columns_have_no_regions(tmp_path):
    with pytest.raises(UsageError, match="--regions"):
        write_regions(view_of_groups("", "", TableField.of(np.eye(2)), np.arange(2)), tmp_path / "none.reg")
