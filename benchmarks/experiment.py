"""The experiment's exposures in headless Chromium, and its server under many simulated participants."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer
from timing import print_results

import texcore as tc
from tests.support.experiment_server import (
    Server,
    create_response,
    open_browser_page,
    press_buttons,
    press_response_key,
)
from texcore.psychophysics import Design, read_trials
from texcore.psychophysics.design import POSITIONS
from texcore.psychophysics.directory import DATABASE, build_experiment
from texcore.psychophysics.progress import summarize_progress

app = typer.Typer()


def build_demo_experiment(scratch: str, design: Design) -> Path:
    Path(scratch, "consent.txt").write_text("A benchmark.", encoding="utf-8")
    sets = {name: tc.load_dataset(name) for name in ("demo", "demo-noisy")}
    build_experiment(sets, Path(scratch, "consent.txt"), Path(scratch, "experiment"), design)
    return Path(scratch, "experiment")


@app.command("exposure")
def measure_exposure(trials: int = 200) -> None:
    """Measure exposures by the browser's frame clock. Only a photodiode can measure the display itself."""
    with TemporaryDirectory() as scratch:
        directory = build_demo_experiment(
            scratch, Design(blocks=1, trials_per_block=trials, practice_trials=0, gap_ms=0)
        )
        with Server(directory) as server, open_browser_page() as page:
            page.goto(server.url)
            press_buttons(page, "I agree", "Yes", "No", "Enter full screen", "Start")
            for _ in range(trials):
                press_response_key(page, "left")
            page.get_by_text("All your answers are saved").wait_for()
        recorded = read_trials(directory / DATABASE)
    error = (recorded["exposure_ms"] - 200).abs()
    within_frame_rate = (error <= 1000 / recorded["refresh_hz"]).mean()
    print_results(
        [
            {
                "trials": len(recorded),
                "Hz": recorded["refresh_hz"].median(),
                "within a frame": within_frame_rate,
                "worst ms": error.max(),
            }
        ]
    )


@app.command("load")
def measure_load(participants: int = 200, answers: int = 30) -> None:
    """Each participant has 1,410 planned trials, responds about once a second, and sends 10% of responses twice.

    The status table is read while they respond, and then the server is killed and restarted.
    """

    def simulate_participant(index: int) -> tuple[list[str], list[float]]:
        generator, ids, latencies = random.Random(index), {"participant": f"{index:04}", "session": "s"}, []
        keys = generator.choices(POSITIONS, k=answers)

        def send_with_retry(path: str, fields: dict) -> None:
            while (start := time.perf_counter()) and server.send_request(path, ids | fields)[0] != 200:
                time.sleep(generator.uniform(0.2, 1))
            latencies.append(time.perf_counter() - start)

        send_with_retry("api/session", {"consented": True})
        for trial, key in enumerate(keys):
            time.sleep(generator.uniform(0.6, 1.4))
            for _ in range(1 + (generator.random() < 0.1)):
                send_with_retry("api/responses", {"responses": [create_response(trial, key)]})
        return keys, latencies[1:]

    with TemporaryDirectory() as scratch:
        directory = build_demo_experiment(scratch, Design(blocks=47))
        with Server(directory) as server, ThreadPoolExecutor(participants) as pool:
            results = pool.map(simulate_participant, range(participants))
            stored_before_kill = 0
            while stored_before_kill < participants * answers / 3:
                time.sleep(3)
                stored_before_kill = summarize_progress(directory / DATABASE)["answered"].sum()
            server.kill()
            server.start()
            sent, latencies = zip(*results, strict=True)
        stored = read_trials(directory / DATABASE).groupby("participant")["response"].agg(list).tolist()
    mismatch_count = sum(expected != actual for expected, actual in zip(sent, stored, strict=True))
    counts = {
        "sent": participants * answers,
        "stored before the kill": int(stored_before_kill),
        "stored": sum(map(len, stored)),
        "participants that differ": mismatch_count,
    }
    print_results([counts | {"median reply ms": round(1000 * np.median(np.concatenate(latencies)))}])


if __name__ == "__main__":
    app()
