"""The listening socket, the addresses that lead to it, and the certificate for --tls."""

from __future__ import annotations

import errno
import ipaddress
import json
import socket
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from agentpark.core.errors import UsageError
from agentpark.core.files import write_atomically
from agentpark.core.park import Park

PORTS_TRIED = 100
CERTIFICATE_DAYS = 800  # iOS refuses more than 825
EVERY_ADDRESS = ("0.0.0.0", "::")


def listen(host: str, port: int) -> socket.socket:
    """On `port` or, if that is busy, the next free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for candidate in range(port, min(port + PORTS_TRIED, 65536)):
        try:
            listener = socket.create_server((host, candidate), family=family, backlog=2048)
        except OSError as error:
            if error.errno not in (errno.EADDRINUSE, errno.EACCES):
                raise UsageError(
                    f"Cannot listen on {host}: {error.strerror}. Give --host an address of this PC."
                ) from None
        else:
            # Connections inherit this. Without it, each answer waits 40 ms between its head and its body.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    raise UsageError(f"No port from {port} on is free. Choose another with --port.")


def lan_addresses() -> list[str]:
    """This machine's IPv4 addresses that a phone might reach, the likeliest first."""
    import psutil

    is_up = {name for name, stats in psutil.net_if_stats().items() if stats.isup}
    found = [
        (name.lower().startswith(("docker", "br-", "veth", "virbr", "vmnet", "vbox")), not ip.is_private, str(ip))
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if name in is_up and entry.family == socket.AF_INET
        if not ((ip := ipaddress.ip_address(entry.address)).is_loopback or ip.is_link_local)
    ]
    return [address for *_, address in sorted(found, key=lambda it: (it[:2], not it[2].startswith("192.168.")))]


def url_of(host: str, port: int, *, tls: bool) -> str:
    return f"http{'s' * tls}://{f'[{host}]' if ':' in host else host}:{port}"


def certificate(park: Park) -> Path:
    """memories/tls.pem, with the key and the certificate. A self-signed one is made if there is none."""
    file = park.memories / "tls.pem"
    if not file.exists():
        write_atomically(file, _self_signed(), private=True)
    return file


def _self_signed() -> bytes:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.x509.oid import ExtendedKeyUsageOID

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "AgentPark")])
    addresses = [x509.IPAddress(ipaddress.ip_address(address)) for address in ("127.0.0.1", "::1", *lan_addresses())]
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=CERTIFICATE_DAYS))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost"), *addresses]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return private + signed.public_bytes(pem)


def address_file(park: Park) -> Path:
    return park.memories / "sidecar.json"


def running_sidecar(park: Park) -> dict[str, str] | None:
    """The `url` of this park's server on this PC and its `address` for other devices, if one runs."""
    import psutil

    with suppress(OSError, ValueError, psutil.Error):
        told: dict[str, Any] = json.loads(address_file(park).read_bytes())
        if psutil.Process(told["pid"]).create_time() == told["created"]:
            return told
    return None
