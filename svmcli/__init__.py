"""Support vector machines from raw data. The names imported here are the whole public surface."""

# Not imported from `typing`, which would double the cost of importing this package.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from svmcli.api import Model, SvmcliError, SvmcliWarning, advise, load, train
    from svmcli.estimators import SVMClassifier as SVMClassifier
    from svmcli.estimators import SVMRegressor as SVMRegressor

__version__ = "3.0.0"
__all__ = ["Model", "SvmcliError", "SvmcliWarning", "__version__", "advise", "load", "train"]
_ESTIMATORS = ["SVMClassifier", "SVMRegressor"]  # not in `__all__`, so that `import *` needs no extra

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in _ESTIMATORS:
            from svmcli.core.errors import require_extra

            require_extra("sklearn", f"svmcli.{name}", "sklearn")
        elif name not in __all__:
            raise AttributeError(f"module 'svmcli' has no attribute {name!r}")
        import importlib

        return getattr(importlib.import_module("svmcli.api" if name in __all__ else "svmcli.estimators"), name)

    def __dir__() -> list[str]:
        return __all__
