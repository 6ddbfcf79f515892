"""`wardsum.run` in a worker of a multiprocessing.Pool."""

import multiprocessing
import pickle

import pytest
from audits import study

import wardsum
from wardsum.actors import compute
from wardsum.errors import PeerSilent, ProtocolViolation, ScenarioError
from wardsum.protocols import batches


def take_every_upload_for_large():
    batches._MANY_ENCRYPTIONS = 0
    compute._cores = lambda: 2


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_worker_returns_its_result_or_raises_its_error(tmp_path):
    path = study(tmp_path, "abc", topology="cloud")
    expected = wardsum.run(path)
    (tmp_path / "bad.toml").write_text("modle = 1")
    with multiprocessing.get_context("fork").Pool(1, take_every_upload_for_large) as pool:
        result = pool.apply_async(wardsum.run, [path]).get(120)
        assert result.model.to_json() == expected.model.to_json()
        with pytest.raises(ScenarioError, match="modle"):
            pool.apply_async(wardsum.run, [tmp_path / "bad.toml"]).get(120)


@pytest.mark.parametrize(
    "error", [ScenarioError("x", ["y"]), PeerSilent("a"), ProtocolViolation("a", "it lied")]
)
def test_an_error_is_pickled_whole(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))
