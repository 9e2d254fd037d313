"""The finder's looks, with a network made by hand: whatever is dark is ink."""

from collections import Counter

import numpy as np
import pytest

from lenet import Client, ModelError
from lenet.model import shipped
from lenet.readers import readers_with
from lenet.vision.box import Box
from lenet.vision.finder import CHARACTER_SIGHT, DOUBTS, MAPS, Finder, Verdict, ink_of
from lenet.vision.normalisers import in_process


class Threshold:
    def __init__(self, *verdicts):
        """For each look in turn, the verdicts that hold besides `writing`."""
        self.verdicts, self.thumbnails = iter(verdicts), 0

    def __call__(self, thumbnails):
        self.thumbnails += len(thumbnails)
        count, _, height, width = thumbnails.shape
        ink = (thumbnails < 64).reshape(count, height // 2, 2, width // 2, 2).transpose(0, 2, 4, 1, 3)
        maps = np.zeros((count, len(MAPS), height // 2, width // 2), np.float32)
        maps[:, :4] = ink.reshape(count, 4, height // 2, width // 2)
        maps[:, MAPS.index(Verdict.WRITING)] = ink.any(axis=(1, 2))
        for verdict in next(self.verdicts, ()):
            maps[:, MAPS.index(verdict), 0, 0] = 1
        return maps


def picture(box, height=600, width=800):
    paper = np.full((height, width), 230, np.uint8)
    paper[box.slices] = 20
    return paper


def in_picture(finding):
    (rows, columns), view = finding.ink.shape, finding.view
    return np.multiply(finding.extent, [view.width / columns, view.height / rows] * 2) + view[:2] * 2


SMALL, LARGE = Box(611, 97, 630, 128), Box(250, 100, 550, 500)


def test_the_four_maps_of_ink_are_the_pixels_of_each_block():
    thumbnails = np.random.default_rng(0).integers(0, 128, (3, 1, 32, 48), np.uint8)
    assert np.array_equal(ink_of(Threshold()(thumbnails)), thumbnails[:, 0] < 64)


def test_large_writing_takes_one_look_and_bare_paper_a_finer_one():
    found, blank = Finder(network := Threshold(), CHARACTER_SIGHT).find([picture(LARGE), picture(Box(0, 0, 0, 0))])
    assert (network.thumbnails, found.view, found.doubt, blank) == (3, (0, 0, 800, 600), None, None)
    assert in_picture(found) == pytest.approx(LARGE, abs=5)


@pytest.mark.parametrize("box", [SMALL, Box(0, 0, 19, 31), Box(781, 569, 800, 600)])
def test_small_writing_gets_a_closer_look_and_is_then_placed_to_a_pixel(box):
    large, small = Finder(network := Threshold(), CHARACTER_SIGHT).find([picture(LARGE), picture(box)])
    assert network.thumbnails in (4, 5)
    assert (large.view, small.view.size < 100, small.view.joined(large.view)) == ((0, 0, 800, 600), True, large.view)
    assert in_picture(small) == pytest.approx(box, abs=1.5)


@pytest.mark.parametrize(
    ("wide", "close", "doubt"),
    [
        ([Verdict.CUT_OFF], [], Verdict.CUT_OFF),
        ([], [Verdict.CUT_OFF], None),
        ([Verdict.SEVERAL], [], Verdict.SEVERAL),
        ([], [Verdict.SEVERAL], Verdict.SEVERAL),
        ([Verdict.STRUCK_OUT], [], None),
        ([Verdict.SEVERAL], [Verdict.STRUCK_OUT], Verdict.STRUCK_OUT),
        ([Verdict.PAGE, Verdict.SEVERAL], [], Verdict.PAGE),
    ],
)
def test_each_verdict_is_taken_from_the_view_that_can_tell(wide, close, doubt):
    (found,) = Finder(Threshold(wide, close, close), CHARACTER_SIGHT).find([picture(Box(500, 97, 630, 197))])
    assert found.doubt is doubt


def test_the_quick_finder_answers_alone_for_a_plain_picture_of_either_polarity():
    class Light(Threshold):
        def __call__(self, thumbnails):
            return super().__call__(~thumbnails)

    for quick, given in ((Threshold(), picture(LARGE)), (Light([Verdict.LIGHT]), ~picture(LARGE))):
        (found,) = Finder(full := Threshold(), CHARACTER_SIGHT, quick).find([given])
        assert (quick.thumbnails, full.thumbnails) == (1, 0)
        assert in_picture(found) == pytest.approx(LARGE, abs=5)


@pytest.mark.parametrize("doubt", DOUBTS)
def test_a_doubt_of_the_quick_finder_is_the_full_ones_to_settle(doubt):
    (found,) = Finder(full := Threshold(), CHARACTER_SIGHT, Threshold([doubt])).find([picture(LARGE)])
    assert (full.thumbnails, found.doubt) == (1, None)


def test_writing_that_reaches_the_edge_goes_straight_to_the_full_finder():
    Finder(full := Threshold(), CHARACTER_SIGHT, quick := Threshold()).find([picture(LARGE._replace(top=0))])
    assert (quick.thumbnails, full.thumbnails) == (0, 1)


def test_faint_ink_is_the_full_finders():
    def faint(thumbnails):
        return Threshold()(thumbnails) * np.float32([0.5] * 4 + [1] * 6)[:, None, None]

    (found,) = Finder(Threshold(), CHARACTER_SIGHT, faint).find([picture(LARGE)])
    assert found.ink.max() == 1


def test_a_blank_and_a_mark_that_the_quick_finder_left_out_are_the_full_ones():
    signed, full = picture(LARGE), Threshold([Verdict.SEVERAL])
    signed[280:320, 40:180] = 130  # too pale for `Threshold`
    plain, doubted = Finder(full, CHARACTER_SIGHT, Threshold()).find([picture(LARGE), signed])
    assert (full.thumbnails, plain.doubt, doubted.doubt) == (1, None, Verdict.SEVERAL)
    (blank,) = Finder(full := Threshold(), CHARACTER_SIGHT, Threshold()).find([picture(Box(0, 0, 0, 0))])
    assert (full.thumbnails, blank) == (2, None)


def test_the_shipped_quick_finder_spares_the_full_one_most_plain_digits(sample):
    looks = Counter()

    def counting(model, thumbnails):
        looks[model] += len(thumbnails)
        return in_process(model, thumbnails)

    reader = readers_with(counting)["handwriting"]
    pictures = [np.kron(~digit, np.ones((3, 3), np.uint8)) for digit in sample[0][:100]]
    reader.thorough().prepare(pictures[:3])
    assert set(looks) == {shipped.CHARACTER_FINDER}
    reader.prepare(pictures)
    assert looks[shipped.CHARACTER_FINDER] < 0.2 * looks[shipped.QUICK_FINDER]


@pytest.mark.parametrize("model", shipped.FINDERS, ids=lambda path: path.stem)
@pytest.mark.parametrize("call", [Client.predict, Client.read])
def test_a_finder_is_no_model_to_read_with(sample, model, call):
    with pytest.raises(ModelError, match="is a finder"), Client(model) as client:
        call(client, sample[0][0])


def test_what_is_too_small_to_be_read_is_a_speck():
    speck, small = Finder(Threshold(), CHARACTER_SIGHT).find([picture(Box(9, 9, n, n), 40, 40) for n in (11, 16)])
    assert (speck, in_picture(small)) == (None, pytest.approx((9, 9, 16, 16), abs=1))
