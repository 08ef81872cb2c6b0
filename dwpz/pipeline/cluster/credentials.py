"""The key and certificate that a job's own cluster uses for mutual TLS."""

from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from distributed import Security


def temporary_security() -> Security:
    """Like `Security.temporary`, whose RSA key takes longer to make and load than the cluster takes to start."""
    key, name, now = Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string("CN=dwpz-job"), datetime.now(UTC)
    valid = now - timedelta(days=1), now + timedelta(days=365)
    signed = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *valid).sign(key, None)
    certificate = signed.public_bytes(Encoding.PEM).decode()
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
    roles = {
        f"tls_{role}_{part}": text
        for role in ("client", "scheduler", "worker")
        for part, text in (("cert", certificate), ("key", secret))
    }
    return Security(require_encryption=True, tls_ca_file=certificate, **roles)
