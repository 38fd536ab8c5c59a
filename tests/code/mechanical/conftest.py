import pytest

from ruchat.code.index import CodeIndex
from ruchat.code.syntax import TreeSitterSyntax
from tests.support.repos import MemoryFiles


@pytest.fixture
def project(tmp_path):
    """The index and the files, as the functions under test take them."""

    def make(texts):
        files = MemoryFiles(texts)
        return CodeIndex(files, TreeSitterSyntax(), tmp_path), files

    return make
