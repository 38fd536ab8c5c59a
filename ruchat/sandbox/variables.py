"""The variables that a command inherits."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from ruchat.config.settings import API_KEY
from ruchat.core.text import regex

# Their values say what else a command must be able to read.
_FOLDERS = """
    PATH LD_LIBRARY_PATH VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT CARGO_HOME RUSTUP_HOME GOROOT GOPATH GOMODCACHE
    JAVA_HOME NVM_DIR NODE_PATH VOLTA_HOME PNPM_HOME COREPACK_HOME ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR
    PYTHONPATH GEM_HOME GEM_PATH DOTNET_ROOT ANDROID_HOME MAVEN_HOME
"""
TOOLCHAIN_FOLDERS = _FOLDERS.split()

_ORDINARY = """
    HOME USER LOGNAME SHELL LANG LANGUAGE LC_* TZ TZDIR LOCALE_ARCHIVE CI SOURCE_DATE_EPOCH
    *_ENV *_SETTINGS_MODULE FLASK_APP SSL_CERT_FILE SSL_CERT_DIR *_CA_BUNDLE *_NUM_THREADS
    PYTHONHASHSEED PYTHONUTF8 PYTHONIOENCODING PYTHONWARNINGS PYENV_* CONDA_*
    RUSTUP_* RUSTFLAGS RUSTDOCFLAGS RUST_* CARGO_BUILD_JOBS CARGO_BUILD_TARGET CARGO_PROFILE_*
    GOFLAGS GOTOOLCHAIN GOEXPERIMENT GO111MODULE GOPROXY GOPRIVATE GONOSUMDB CGO_*
    NVM_* NODE_OPTIONS NODE_EXTRA_CA_CERTS FNM_* ASDF_* MISE_* RBENV_* JAVA_OPTS MAVEN_OPTS CLASSPATH
    CC CXX AR CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH LIBRARY_PATH PKG_CONFIG_PATH CMAKE_* NIX_*
    SDKROOT DEVELOPER_DIR MACOSX_DEPLOYMENT_TARGET
"""

_PROXIES = ["*_PROXY", "*_proxy"]
SECRET_NAME = regex(r"TOKEN|SECRET|PASSW|CREDENTIAL|AUTH|(^|_)(API)?KEY(_|$)", re.IGNORECASE)
LOGIN_IN_URL = regex(r"://[^/\s]+@")


def inherited(environ: Mapping[str, str], pass_env: Sequence[str], network: bool) -> dict[str, str]:
    """The listed variables that do not look secret, and what the user's `pass_env` names but ruchat's key."""
    listed = TOOLCHAIN_FOLDERS + _ORDINARY.split() + (_PROXIES if network else [])
    return {
        name: value
        for name, value in environ.items()
        if (_matches(name, pass_env) and name != API_KEY)
        or (_matches(name, listed) and not SECRET_NAME.search(name) and not LOGIN_IN_URL.search(value))
    }


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
