"""What tells of the label becomes features, and what would spoil or flatter a model does not."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import warnings

from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.features.association import tells_of_label
from svmcli.features.labels import Targets
from svmcli.features.training_data import read_training

FILLER = ["the", "it", "was", "and", "room", "stay", "we", "had", "night", "desk", "city", "view"]


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def accuracy(svmcli, tmp_path):
    """On the last quarter of the rows, after training on the rest."""

    def train_and_test(**columns):
        frame = pd.DataFrame(columns)
        frame[: len(frame) * 3 // 4].to_csv(tmp_path / "train.csv", index=False)
        frame[len(frame) * 3 // 4 :].to_csv(tmp_path / "test.csv", index=False)
        svmcli("train", "train.csv", "--kernel", "linear", "-C", "10")
        return svmcli("evaluate", "train.model", "test.csv", "--json").json["accuracy"]

    return train_and_test


def learn(**columns):
    return read_training(pd.DataFrame(columns), ReadOptions(), Listener())


def sentences(random, words):
    return [" ".join(random.permutation([word, *random.choice(FILLER, 6)])) for word in words]


@pytest.mark.parametrize("values", [[1, 2, 3, 5], ["yes", "no"], ["2024-01-05", "2024-03-09", "2024-02-01"]])
def test_a_gap_is_a_signal(accuracy, random, values):
    label = random.integers(0, 2, 200)
    cells = np.where(label, "", random.choice(values, 200).astype(str))

    assert accuracy(c=cells, x=random.normal(size=200), label=label) == 1


@pytest.mark.parametrize("spelling", ["T{}X", "{}"])
def test_of_an_identifier_only_a_telling_gap_is_used(accuracy, random, spelling):
    label, x = random.integers(0, 2, 200), random.normal(size=200)
    tickets = np.where(label, "", [spelling.format(1000 + 7 * row) for row in range(200)])

    assert accuracy(ticket_id=tickets, x=x, label=label) == 1
    assert learn(ticket_id=random.permutation(tickets), x=x, label=label).encoder.feature_names() == ["x"]


def test_numbers_that_name_shops_are_categories_and_an_index_of_sunshine_is_not(accuracy, random):
    shop, sunshine = random.integers(0, 20, 800), random.integers(0, 9, 800)
    label = random.integers(0, 2, 20)[shop]

    assert accuracy(shopID=shop, index=sunshine, label=label) == 1
    assert learn(shopID=shop, index=sunshine, label=label).encoder.width == 21


def test_text_beside_a_number_is_used_if_it_tells_of_the_label(accuracy, random):
    label, price = random.integers(0, 2, 240), random.normal(size=240)
    opinions = np.where(label, random.choice(["fine", "lovely"], 240), random.choice(["dirty", "rude"], 240))

    assert accuracy(review=sentences(random, opinions), price=price, label=label) == 1
    assert learn(review=sentences(random, random.permutation(opinions)), price=price, label=label).encoder.width == 1


def test_hundreds_of_categories_are_kept_if_they_tell_of_the_label(accuracy, random):
    shop = random.integers(0, 500, 5000)
    names, label = [f"s{number}" for number in shop], random.integers(0, 2, 500)[shop]

    assert accuracy(shop=names, label=label) > 0.98
    assert learn(shop=names, label=random.permutation(label)).encoder.width == 201


def test_a_long_table_of_many_categories_is_sparse(random):
    shops = [f"s{number}" for number in random.integers(0, 1000, 20_000)]
    frame = pd.DataFrame({"shop": shops, "label": random.integers(0, 2, 20_000)})

    assert read_training(frame, ReadOptions(categorical=("shop",)), Listener()).load().X.nnz == 20_000


@pytest.mark.parametrize("share", [0.5, 0.03])
def test_noise_seldom_seems_to_tell_of_the_label(random, share):
    rows = np.arange(1000)
    verdicts = [
        tells_of_label(rows, random.integers(0, 200, 1000), (random.random(1000) < share).astype(int))
        for _ in range(300)
    ]

    assert sum(verdicts) <= 3


@pytest.mark.parametrize("name", ["...1", "X", "level_0"])
@pytest.mark.parametrize("step", ["whole", "after a split"])
def test_a_counter_is_left_out_whatever_its_name(random, name, step):
    counter = np.arange(1, 91) if step == "whole" else np.sort(random.permutation(120)[:90])

    data = learn(**{name: counter}, x=random.normal(size=90), label=np.arange(90) // 45)

    assert data.encoder.feature_names() == ["x"]


@pytest.mark.parametrize(
    ("name", "counter", "is_left_out"),
    [
        ("X", np.where(np.arange(90) == 7, np.nan, np.arange(90)), True),
        ("X", np.minimum(np.arange(90), 87), True),
        ("Unnamed: 0", np.r_[0:60, 0:30], True),
        ("hour", np.arange(90) % 24, False),
        ("level_0", np.arange(90) * 37 % 90, True),
        ("row no", np.arange(90) * 37 % 90, True),
        ("dose", np.arange(90) * 37 % 30, False),
    ],
)
def test_a_counter_may_have_a_gap_or_a_copy_or_start_again(random, name, counter, is_left_out):
    data = learn(**{name: counter}, size=random.normal(size=90), label=np.arange(90) // 60)

    assert (data.encoder.feature_names() == ["size"]) == is_left_out


@pytest.mark.parametrize(
    ("values", "odd", "sentinels"),
    [
        ([0, 1], -999, (-999,)),
        ([0, 1], 99, (99,)),
        ([3], -999, (-999,)),
        (range(-300, 300, 10), -999, (-999,)),
        (range(18, 78), -1, (-1,)),
        ([19, 29], 99, ()),
        ([0], 99, ()),
        (range(60), -1, ()),
        (range(-990, 990, 33), -999, ()),
    ],
)
def test_a_sentinel_is_told_from_a_value_in_any_column(random, values, odd, sentinels):
    data = learn(x=np.append(np.resize(list(values), 120), [odd] * 6), label=random.integers(0, 2, 126))

    assert data.encoder.used[0].sentinels == sentinels


@pytest.mark.parametrize(
    ("labels", "doubt"), [(["0", "1", "None"], "--missing 'None'"), (["100", "1E2", "5"], "'1E2'")]
)
def test_a_doubtful_label_among_numbers_gets_a_warning(svmcli, write, labels, doubt):
    write("data.csv", " / ".join(["x,label", *(f"{row}.5,{labels[row % 3]}" for row in range(60))]))

    [warning] = warnings(svmcli("advise", "data.csv"))

    assert doubt in warning


def test_months_with_their_years_are_dates():
    data = learn(month=["11/2023", "12/2023", "01/2024", "02/2024"], label=list("aabb"))

    assert np.diff(data.load().X[:, 0]).tolist() == [30, 31, 31]


@pytest.mark.parametrize(("sentinel", "count"), [(-999, 1), (-999, 5), (-99, 120), (9999, 3), (-8888, 4)])
def test_a_sentinel_is_named_and_does_not_spoil_the_model(accuracy, svmcli, random, sentinel, count):
    heat = random.normal(15, 3, 300).round(2)
    label = (heat > 15).astype(int)
    heat[:count] = sentinel

    assert accuracy(heat=heat, label=label) > 0.93
    [warning] = warnings(svmcli("advise", "train.csv"))
    assert f"holds {sentinel}," in warning and f"--missing={sentinel}" in warning
    assert not warnings(svmcli("advise", "train.csv", f"--missing={sentinel}"))


def test_a_price_of_999_among_like_prices_is_no_sentinel(random):
    data = learn(price=np.append(random.integers(100, 900, 99), 999), label=np.arange(100) % 2)

    assert data.load().X.max() == 999


def test_a_dtype_that_says_category_is_believed():
    data = learn(grade=pd.Categorical([1, 2, 3, 1, 2, 3]), label=list("aabbab"))

    assert data.encoder.feature_names() == ["grade=1", "grade=2", "grade=3"]


def test_codes_with_letters_have_no_units(random):
    codes = [f"{random.integers(1000, 9999)}-{''.join(random.choice(list('ABCDEFG'), 5))}" for _ in range(60)]

    data = learn(customer=codes, x=random.normal(size=60), label=np.arange(60) % 2)

    assert data.encoder.width == 1 and not any("units" in finding for finding in data.findings)


@pytest.fixture
def fresh(svmcli, tmp_path):
    """The accuracy or r2 on the last quarter of the rows, and what training said."""

    def train_and_test(*options, **columns):
        frame = pd.DataFrame(columns)
        frame[: len(frame) * 3 // 4].to_csv(tmp_path / "train.csv", index=False)
        frame[len(frame) * 3 // 4 :].to_csv(tmp_path / "test.csv", index=False)
        said = svmcli("train", "train.csv", "--kernel", "linear", "-C", "10", *options, here=True)
        scores = svmcli("evaluate", "train.model", "test.csv", "--json", here=True).json
        return scores.get("accuracy", scores.get("r2")), said

    return train_and_test


def test_a_rank_and_a_week_are_kept_where_they_tell_of_the_label(fresh, random):
    x, rank, week = random.normal(size=400), random.permutation(400) + 1, np.arange(400)

    assert fresh(place=rank, x=x, label=rank + random.normal(0, 20, 400) < 150)[0] > 0.88
    score, said = fresh(n=week, x=x, label=0.5 * week + 3 * x + random.normal(size=400))
    assert score > 0.95 and not any("leaks" in warning for warning in warnings(said))


@pytest.mark.parametrize("spelling", ["{}", "A-{}", "{:04}"])
@pytest.mark.parametrize("order", ["sorted", "shuffled afterwards"])
@pytest.mark.parametrize("label", ["classes", "amounts"])
def test_a_counter_of_rows_that_were_sorted_by_their_label_does_not_leak(random, spelling, order, label):
    y = np.arange(150) // 50 if label == "classes" else np.sort(random.normal(size=150))
    frame = pd.DataFrame({"n": map(spelling.format, range(150)), "x": y + random.normal(size=150), "label": y})
    frame = frame if order == "sorted" else frame.sample(frac=1, random_state=0)

    assert read_training(frame, ReadOptions(), Listener(), targets=Targets.AUTO).encoder.feature_names() == ["x"]


@pytest.mark.parametrize("noise", [0, 8])
def test_a_few_doses_in_even_steps_are_kept(random, noise):
    dose = np.arange(0, 50, 2)
    frame = pd.DataFrame({"dose": dose, "x": random.normal(size=25), "label": dose + random.normal(0.5, noise, 25)})

    assert read_training(frame, ReadOptions(), Listener(), targets=Targets.AMOUNTS).encoder.width == 2


def test_a_counter_adds_nothing_to_the_column_that_the_rows_are_sorted_by(random):
    x = np.sort(random.normal(size=200))

    assert learn(n=np.arange(200), x=x, label=x + random.normal(size=200) > 0).encoder.feature_names() == ["x"]


def test_a_dear_tier_is_a_price_if_the_label_follows_it(fresh, random):
    price = random.choice([4, 9, 14, 29, 99, 999], 400)

    score, said = fresh(price=price, x=random.normal(size=400), label=2 * price + random.normal(size=400))

    assert score > 0.99 and "missing" not in said.stderr


def test_two_sentinels_do_not_become_one_value(fresh, random):
    age = np.where(random.random(400) < 0.3, random.choice([-999, -888, 9999], 400), random.integers(20, 70, 400))

    assert fresh(age=np.where(age == -888, np.nan, age), label=age == -999)[0] == 1


@pytest.mark.parametrize("other", ["1900-01-01", ""])
def test_two_placeholder_dates_do_not_become_one_value(fresh, random, other):
    days = (np.datetime64("2020-01-01") + random.integers(0, 900, 400)).astype(str)
    ended = np.where(random.random(400) < 0.4, random.choice(["9999-12-31", other], 400), days)

    assert fresh(ended=ended, x=random.normal(size=400), label=ended == "9999-12-31")[0] == 1


@pytest.mark.parametrize(("order", "names"), [(str, ["x"]), (lambda _: 0, ["n", "x"])])
def test_numbers_that_are_sorted_as_text_are_names(random, order, names):
    n = np.array(sorted((10 ** random.uniform(5, 9, 300)).astype(int), key=order))

    data = learn(n=n, x=random.normal(size=300), label=(n > 1e7) ^ (random.random(300) < 0.2))

    assert data.encoder.feature_names() == names


@pytest.mark.parametrize(("noise", "kind"), [(5, "number"), (500, "category")])
def test_a_count_that_a_batch_shares_is_no_code_if_a_measurement_follows_it(random, noise, kind):
    batch = random.integers(0, 40, 400)
    grains, variety = random.integers(5000, 17000, 40)[batch], random.integers(0, 3, 40)[batch]

    data = learn(grains=grains, harvest=grains / 200 + random.normal(0, noise, 400), label=variety)

    assert data.encoder.used[0].kind == kind


SPELLINGS = {
    "durations": lambda a, b: (f"{a} hr {b} min" if b > 9 else f"{a} hr", 60 * a + b * (b > 9)),
    "ranges": lambda a, b: (f"${a},000 - ${a + b},000", 2 * a + b),
    "compass": lambda a, b: (f"{a}.5°{'NS'[b % 2]}", (a + 0.5) * (-1) ** b),
    "pairs": lambda a, b: (f"({a - 40}, {b - 30})", a - b),
    "limits": lambda a, b: (f"{a}.{b}" if a > 15 else "<16", max(a, 15)),
    "units": lambda a, b: (f"{a} kg" if b % 3 else f"{a} lb", a * (1 if b % 3 else 0.4536)),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_numbers_among_other_signs_are_features(fresh, random, spelling):
    cells, amounts = zip(*map(SPELLINGS[spelling], *random.integers(1, [[90], [60]], (2, 400)).tolist()), strict=True)

    assert fresh(c=cells, x=random.normal(size=400), label=amounts + random.normal(0, 0.1, 400))[0] > 0.99


@pytest.mark.parametrize("spell", [";".join, ", ".join, str], ids=["semicolons", "commas", "brackets"])
def test_each_tag_of_a_list_is_a_feature(fresh, random, spell):
    lists = [random.choice(FILLER, size, replace=False).tolist() for size in random.integers(0, 7, 400)]
    label = ["view" in tags and "desk" not in tags for tags in lists]

    assert fresh(c=list(map(spell, lists)), x=random.normal(size=400), label=label)[0] == 1


def test_every_command_takes_numbers_among_signs_and_tags(fresh, svmcli, random, tmp_path):
    hours, lists = random.integers(1, 40, 200), [random.choice(FILLER, n).tolist() for n in random.integers(1, 5, 200)]
    label = hours + random.normal(size=200) + [30 * ("view" in tags) for tags in lists]
    fresh(trip=[f"{h}h {h * 7 % 60}m" for h in hours], has=list(map("|".join, lists)), label=label)
    new = "trip,has\n39h 5m,view|the\nsoon,spa\n"

    run = svmcli("predict", "train.model", "-", "--explain", "2", stdin=new, here=True)

    assert run.column("reason_1")[0].startswith("has has 'view'") and "trip = 39h 5m" in run.column("reason_2")[0]
    assert all(any(cell in warning for warning in warnings(run)) for cell in ("'soon'", "'spa'"))
    assert " 1:39 2:5 " in svmcli("convert", "-", "--model", "train.model", stdin=new, here=True).stdout
    assert "'#h#m'" in svmcli("inspect", "train.model", here=True).stdout
    assert "mixed column 'trip'" in svmcli("export", "train.model", "--to", "onnx", "-o", "m.onnx", code=1).stderr
    svmcli("report", "train.model", "test.csv", "-o", "page.html")
    assert re.search(r"\d+h\d+m", (tmp_path / "page.html").read_text())


@pytest.mark.parametrize("leak", ["gap", "grouping", "amount"])
def test_a_column_that_all_but_decides_the_label_is_named(fresh, svmcli, random, tmp_path, leak):
    x, status = random.normal(size=400), random.integers(0, 6, 400)
    label = random.lognormal(size=400) if leak == "amount" else (status < 2) ^ (np.arange(400) % 150 == 0)
    cells = {"gap": np.where(status < 2, x**2, np.nan), "grouping": np.array(FILLER)[status], "amount": 1.2 * label}

    [warning] = [text for text in warnings(fresh(x=x + label, c=cells[leak], label=label)[1]) if "leaks" in text]

    assert "'c'" in warning
    if leak == "gap":
        svmcli("report", "train.model", "test.csv", "-o", "page.html")
        assert re.search("In training:.*all but decides the label", (tmp_path / "page.html").read_text())


@pytest.mark.parametrize("seed", range(3))
def test_the_names_of_the_columns_change_nothing(svmcli, tmp_path, seed):
    random, m = np.random.default_rng(seed), 200
    shop, rank = random.integers(0, 12, m), random.permutation(m)
    days = pd.to_datetime(random.integers(19000, 19700, m), unit="D").strftime("%Y%m%d")
    cells = [np.arange(m), rank, shop, random.integers(10**7, 10**8, m), random.integers(0, 30, m), days]
    label = random.normal(size=12)[shop] + rank / 50 + random.normal(0, 0.3, m)
    telling = ["id", "shop_id", "index", "row no", "order date", "zip", "Unnamed: 0", "uuid", "serial", "day", "#"]
    found = []
    for names in (list("abcdef"), *(random.permutation(telling)[:6] for _ in range(3))):
        pd.DataFrame(dict(zip(names, cells, strict=True)) | {"label": label}).to_csv(tmp_path / "d.csv", index=False)
        svmcli("train", "d.csv", "--kernel", "linear", "-C", "1", "--shuffle", here=True)
        found.append(svmcli("predict", "d.model", "d.csv", here=True).stdout)

    assert len(set(found)) == 1
