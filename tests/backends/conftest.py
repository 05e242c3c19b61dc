from tests.web.conftest import story

__all__ = ["story"]
