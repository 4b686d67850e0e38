"""The same call runs on a Dask cluster, and outlives one of its workers."""

import os

import joblib
import pandas as pd
from distributed import Client, LocalCluster

import hybridagg as ha


def test_a_study_on_a_cluster_that_loses_a_worker_gives_the_same_frame(tmp_path):
    here, lost, begun = os.getpid(), tmp_path / "lost", tmp_path / "begun"

    def visit(z):
        """The first worker to find that 40 runs have begun ends itself, in mid-run."""
        if os.getpid() == here:
            return
        with begun.open("a") as file:
            print(os.getpid(), file=file)
        if len(begun.read_text().split()) >= 40:
            try:
                lost.touch(exist_ok=False)
            except FileExistsError:
                return
            os._exit(1)

    counter = ha.Aggregate("counter")
    n = counter.state("n", 0)
    counter.at_rate(3, jump={n: n + 1}, name="click")
    counter.at(1, do=lambda z: visit(z))

    def study():
        return ha.replicate(counter, 128, until=2, seed=1, t_eval=[1, 2])

    expected = study()
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=str(tmp_path),
        ) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        found = study()

    assert lost.exists()
    assert len(begun.read_text().split()) > 128, "the work that was lost is done again"
    assert found.failures.empty
    for table in ("frame", "firsts", "mean_path", "sd_path"):
        pd.testing.assert_frame_equal(
            getattr(found, table), getattr(expected, table), check_exact=True
        )
