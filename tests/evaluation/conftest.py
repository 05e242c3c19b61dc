import pytest

from tdtstream.core.profile import load_profile
from tdtstream.evaluation.objectives import F1
from tdtstream.evaluation.tuning import tune
from tests.evaluation.wire import corpus


@pytest.fixture(scope="session")
def fitted():
    """The paper's methods, with a threshold that suits the random wire."""
    return tune({"wire": corpus()}, load_profile("paper"), F1, keep_runs=True).profile
