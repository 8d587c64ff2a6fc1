"""One small tar archive in each compression, with the same bytes in every run."""

import bz2
import gzip
import io
import lzma
import zipfile

from ..image import folder, symlink, tar_of
from .case import file, hard_link

TAR = tar_of(
    {
        "pkg": folder(0o750, uid=11, gid=12),
        "pkg/bin": folder(),
        "pkg/bin/tool": file("tool\n", 0o4755),
        "pkg/bin/same": hard_link("pkg/bin/tool") | {"mode": 0o4755},
        "pkg/data": file("data\n", 0o640, uid=13, gid=14, uname="ann", gname="ann"),
        "pkg/link": symlink("data"),
        "implied/deep/file": "file\n",
    }
)


def zstd_frame(data):
    """One raw block, since Python has no zstd."""
    return b"\x28\xb5\x2f\xfd\x00\x58" + (len(data) << 3 | 1).to_bytes(3, "little") + data


def zip_of(name, text):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), text)
    return output.getvalue()


ARCHIVES = {
    "p.tar": TAR,
    "p.tar.gz": gzip.compress(TAR, mtime=0),
    "p.tar.bz2": bz2.compress(TAR),
    "p.tar.xz": lzma.compress(TAR),
    "p.tar.zst": zstd_frame(TAR),
    "p.zip": zip_of("inside", "zipped\n"),
    "text.gz": gzip.compress(b"not a tar archive\n", mtime=0),
}
