from tests.runtime.conftest import embedded_rig

__all__ = ["embedded_rig"]
