"""One table, saved in each format by a writer that is not svmcli's."""

import resource
import subprocess

import arff
import numpy as np
import pandas as pd
from harness import COMMAND

FIXED = ("-C", 1, "--sigma", 2)
CAP = 1_500_000_000  # bytes of addresses: enough to start, and far less than any of the bombs would take


def customers(rows=80):
    random = np.random.default_rng(0)

    def gaps(values):
        return pd.Series(values).mask(random.random(rows) < 0.1)

    days = pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 700, rows), "D")
    size = random.normal(size=rows).round(6)
    return pd.DataFrame(
        {
            "size": size,
            "net weight": gaps(random.gamma(2, size=rows).round(3)),
            "visits": gaps(random.integers(0, 9, rows)).astype("Int64"),
            "plan": gaps(random.choice(["basic", "pro, yearly", 'it\'s 5% "off"', "café\nbar"], rows)),
            "active": gaps(random.random(rows) < 0.5).astype("boolean"),
            "joined": gaps(days),
            "seen": days + pd.to_timedelta(random.integers(0, 4, rows) * 21_600, "s"),
            "label": np.digitize(size + random.normal(size=rows) / 3, [-0.5, 0.5]) * 10,
        }
    )


def write_arff(frame, path):
    def declared(values):
        if values.dtype.kind == "M":
            return "STRING"
        return "NUMERIC" if values.dtype.kind in "if" else sorted(set(map(str, values.dropna())))

    days = frame.assign(joined=frame.joined.dt.date)
    cells = days.astype(str).astype(object).where(frame.notna(), None).to_numpy().tolist()
    text = arff.dumps({"relation": "t", "attributes": [(n, declared(v)) for n, v in frame.items()], "data": cells})
    dates = text.replace("joined STRING", "joined DATE yyyy-MM-dd").replace("seen STRING", "seen DATE")
    path.write_text(dates)


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path, row_group_size=30),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "arff": write_arff,
}


def save(frame, path):
    WRITERS[path.suffix[1:]](frame, path)
    return path


def refusal_under_a_cap(*arguments, cwd):
    """The error of a command that must refuse its input, and neither fill the memory nor hang."""
    done = subprocess.run(
        ["timeout", "-k", "5", "60", COMMAND, *map(str, arguments)],
        cwd=cwd,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP)),
    )
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    return done.stderr
