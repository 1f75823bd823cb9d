"""What runs in a peer's own process. It sends (kind, value) pairs, one for the start and then one for each case."""

import importlib
import traceback


def reason(error):
    lines = str(error).strip().splitlines() or [""]
    return f"{type(error).__name__}: {lines[0][:200]}".removesuffix(": ")


def run(pipe, name, action, cases):
    try:
        import torch

        peer = importlib.import_module(f"peers.{name}")
        torch.cuda.init()
        torch.manual_seed(0)
        pipe.send(("about", peer.start(cases)))
    except Exception as error:
        pipe.send(("unavailable", reason(error)))
        return

    explained = set()
    for case in cases:
        try:
            pipe.send(("done", getattr(peer, action)(case)))
        except Exception as error:
            if reason(error) not in explained:
                explained.add(reason(error))
                traceback.print_exc()
            try:
                torch.cuda.synchronize()
            except Exception:
                # A fault on the GPU spoils the context, so the other cases need a new process.
                pipe.send(("fatal", reason(error)))
                return
            pipe.send(("failed", reason(error)))
