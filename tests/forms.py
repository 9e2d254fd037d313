"""A printed form, filled in with digits of the MNIST sample."""

import cv2
import numpy as np

from lenet.vision.box import Box

SIZE = 900, 1200
COMBS = {name: Box(620, 260 + 130 * n, 800, 324 + 130 * n) for n, name in enumerate(("first", "second", "total"))}
LINE = Box(480, 700, 800, 770)
TEXT = "votes cast for each list at this station were counted in public by the clerk and signed below"

FIELDS = "".join(f'[fields.{name}]\nbox = {list(box)}\nboxes = 3\nfiller = "X"\n' for name, box in COMBS.items())
SERIAL = f"[fields.serial]\nbox = {list(LINE)}\n"
CHECK = '[[checks]]\nadd = ["first", "second"]\nequals = "total"\n'


def clear_digits(client, sample):
    """For each class, the image that the model is surest of."""
    answers = sorted(zip(client.predict_many(sample[0]), *sample, strict=True), key=lambda one: one[0].confidence)
    return {str(label): image for answer, image, label in answers if answer.label == str(label)}


def blank(seed=0):
    """Another seed gives another form."""
    page, rng = np.full(SIZE[::-1], 245, np.uint8), np.random.default_rng(seed)
    for y in (80, 140, 200, 300, 430, 560, 740, 860, 920, 980, 1040, 1100):
        words = " ".join(rng.choice(TEXT.split(), 4 if 250 < y < 800 else 8)).title()
        cv2.putText(page, words, (int(rng.integers(40, 90)), y + 25 * seed), cv2.FONT_HERSHEY_SIMPLEX, 0.8, 20, 2)
    for box in [] if seed else [LINE, *(part for comb in COMBS.values() for part in boxes_of(comb))]:
        cv2.rectangle(page, box[:2], box[2:], 30, 2)
    return page


def boxes_of(comb):
    return [comb._replace(left=left, right=left + 60) for left in range(comb.left, comb.right, 60)]


def write(page, digits, character, x, y, side=52):
    """About that middle. A space is nothing."""
    if character == "X":
        cv2.line(page, (x - 14, y - 17), (x + 15, y + 16), 40, 3, cv2.LINE_AA)
        cv2.line(page, (x + 13, y - 16), (x - 15, y + 18), 40, 3, cv2.LINE_AA)
    elif character == "-":
        cv2.line(page, (x - 16, y + 1), (x + 15, y - 1), 40, 3, cv2.LINE_AA)
    elif character != " ":
        part = page[y - side // 2 :, x - side // 2 :][:side, :side]
        part[:] = part * (1 - cv2.resize(digits[character], (side, side)) / 300)


def filled(digits, first, second, total, serial=""):
    page = blank()
    for comb, text in zip(COMBS.values(), (first, second, total), strict=True):
        for box, character in zip(boxes_of(comb), text, strict=True):
            write(page, digits, character, box.left + 30, box.top + 32)
    for number, character in enumerate(serial):
        write(page, digits, character, LINE.left + 70 + 38 * number, LINE.top + 35)
    return page


def table(digits, rows):
    """A page with a ruled table of those texts."""
    page = np.full((200 + 70 * len(rows), 200 + 170 * len(rows[0])), 245, np.uint8)
    for row, texts in enumerate(rows):
        for column, text in enumerate(texts):
            left, top = 100 + 170 * column, 100 + 70 * row
            cv2.rectangle(page, (left, top), (left + 170, top + 70), 30, 2)
            if text.isalpha():
                cv2.putText(page, text, (left + 15, top + 45), cv2.FONT_HERSHEY_SIMPLEX, 0.9, 20, 2)
            for number, character in enumerate("" if text.isalpha() else text):
                write(page, digits, character, left + 45 + 38 * number, top + 35)
    return page


def template_in(folder, text=FIELDS + CHECK):
    cv2.imwrite(str(folder / "blank.png"), blank())
    (path := folder / "form.toml").write_text(f'page = "blank.png"\n{text}', encoding="utf-8")
    return path


def photographed(page, rng):
    """In perspective, gently curved and shaded, on a desk, and turned any of four ways."""
    height, width = page.shape
    xs, ys = np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32))
    bend = np.float32(rng.uniform(-9, 9)) * np.sin(np.pi * xs / width)
    curved = cv2.remap(page, xs, ys + bend, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    shaded = (curved * (1 - rng.uniform(0, 0.45) * xs / width)).astype(np.uint8)
    corners = np.float32([[0, 0], [width, 0], [width, height], [0, height]])
    moved = (corners + rng.uniform(-70, 70, (4, 2))) * rng.uniform(1, 1.4) + 200
    matrix = cv2.getPerspectiveTransform(corners, moved.astype(np.float32))
    photo = cv2.warpPerspective(shaded, matrix, (1700, 2100), borderValue=90)
    return np.ascontiguousarray(np.rot90(photo, rng.integers(4)))
