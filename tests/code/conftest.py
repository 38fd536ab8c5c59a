import pytest

from ruchat.code.index import CodeIndex
from ruchat.code.syntax import TreeSitterSyntax
from tests.support.repos import MemoryFiles


@pytest.fixture
def index_of(tmp_path):
    return lambda files: CodeIndex(MemoryFiles(files), TreeSitterSyntax(), tmp_path / "cache")
