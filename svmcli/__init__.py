"""Support vector machines from raw data. The names in `__all__` are the whole public surface."""

# Not imported from `typing`, which would double the cost of importing this package.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from svmcli.api import Model, SvmcliError, SvmcliWarning, advise, load, train

__version__ = "1.0.0"
__all__ = ["Model", "SvmcliError", "SvmcliWarning", "__version__", "advise", "load", "train"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'svmcli' has no attribute {name!r}")
        import importlib

        return getattr(importlib.import_module("svmcli.api"), name)

    def __dir__() -> list[str]:
        return __all__
