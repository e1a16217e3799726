"""Which of this machine's accounts is at the other end of a loopback connection."""

import ipaddress
import os
import socket
import struct
import sys
from contextlib import suppress

Address = tuple[str, int]

# Of Linux's sock_diag(7): a netlink header, then inet_diag_req_v2.
_SOCK_DIAG, _BY_FAMILY, _REQUEST, _ANY = 4, 20, 1, 0xFFFFFFFF
_HEADER, _QUESTION, _ENDS = struct.Struct("IHH8x"), struct.Struct("BB2xI"), "!HH16s16s4xII"
_OWNER, _OWNER_AT = struct.Struct("II"), 80  # its uid and inode


def can_tell_accounts() -> bool:
    """Tries it on a connection of our own. macOS, Windows and some sandboxes do not say."""
    with (
        suppress(OSError),
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()) as client,
    ):
        return is_own_account(client.getsockname(), listener.getsockname())
    return False


def is_own_account(client: Address, server: Address) -> bool:
    """Root's counts too: it can read the library anyway. False where the system does not say."""
    if sys.platform != "linux":
        return False
    source, target = (ipaddress.ip_address(each[0]) for each in (client, server))
    family = socket.AF_INET if source.version == 4 else socket.AF_INET6
    body = _QUESTION.pack(family, socket.IPPROTO_TCP, _ANY)
    body += struct.pack(_ENDS, client[1], server[1], source.packed, target.packed, _ANY, _ANY)
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _SOCK_DIAG) as kernel:
            kernel.send(_HEADER.pack(_HEADER.size + len(body), _BY_FAMILY, _REQUEST) + body)
            reply = kernel.recv(4096)
    except OSError:
        return False
    if _HEADER.unpack_from(reply)[1] != _BY_FAMILY:
        return False
    uid, inode = _OWNER.unpack_from(reply, _OWNER_AT)
    return inode != 0 and uid in (0, os.geteuid())  # a closed socket reads as root's
