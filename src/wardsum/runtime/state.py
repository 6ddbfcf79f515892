"""What a party keeps between runs, in a folder of its own: its identity and its store."""

from pathlib import Path

from attrs import frozen
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from wardsum.crypto.identity import Identity
from wardsum.crypto.randomness import Randomness
from wardsum.errors import InputError
from wardsum.files import Secret, write_files


@frozen
class State:
    folder: Path

    @property
    def signing_key(self) -> Path:
        return self.folder / "signing-key.pem"

    @property
    def unsealing_key(self) -> Path:
        return self.folder / "unsealing-key.pem"

    @property
    def store(self) -> Path:
        return self.folder / "store.sqlite"

    def identity(self) -> Identity:
        """The party's identity, which is made on first use."""
        if not self.signing_key.exists():
            self._claim()
            new = Identity.generate(Randomness())
            keys: dict[Path, Ed25519PrivateKey | X25519PrivateKey] = {
                self.unsealing_key: X25519PrivateKey.from_private_bytes(new.unsealing_key),
                self.signing_key: Ed25519PrivateKey.from_private_bytes(new.signing_key),
            }
            form = (pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
            write_files({path: Secret(key.private_bytes(*form)) for path, key in keys.items()})
        return Identity(
            _read_key(self.signing_key, Ed25519PrivateKey),
            _read_key(self.unsealing_key, X25519PrivateKey),
        )

    def _claim(self) -> None:
        """So that new keys replace neither half a lost identity nor those of a parallel process."""
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.unsealing_key.touch(mode=0o600, exist_ok=False)
        except OSError as error:
            problem = error.strerror
            if self.unsealing_key.is_file():
                problem = (
                    f"it holds {self.unsealing_key.name} already. Restore {self.signing_key.name} "
                    "beside it, or move it away to start again with a new identity"
                )
            raise InputError(f"cannot make keys in {self.folder}: {problem}") from None


def _read_key(path: Path, kind: type[Ed25519PrivateKey] | type[X25519PrivateKey]) -> bytes:
    try:
        key = pem.load_pem_private_key(path.read_bytes(), None)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (TypeError, ValueError):
        key = None
    if not isinstance(key, kind):
        raise InputError(f"{path} is not the key that wardsum wrote there")
    return key.private_bytes_raw()
