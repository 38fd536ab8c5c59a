import pytest

from ruchat.code.index import CodeIndex
from ruchat.code.syntax import TreeSitterSyntax
from tests.support.repos import MemoryFiles


@pytest.fixture
def project(tmp_path):
    def make(texts):
        return CodeIndex(MemoryFiles(texts), TreeSitterSyntax(), tmp_path)

    return make
