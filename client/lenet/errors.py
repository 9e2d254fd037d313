"""Every failure that is not a bug. The message is one line that names the cause and, where there is one, the fix."""


class LenetError(Exception):
    """The base of all errors below."""


class InputError(LenetError):
    """An image, a batch or an argument that cannot be used."""


class DatasetError(LenetError):
    """A dataset that is missing, cut off or inconsistent."""


class ModelError(LenetError):
    """A model, run or model repository that is missing, corrupt or not what it should be."""


class DeviceError(LenetError):
    """The device that was asked for cannot run the model."""


class ServerError(LenetError):
    """Triton cannot be started, or a call to it failed. The same errors stand for gRPC and for HTTP."""


class UnavailableError(ServerError):
    """The server cannot be reached, is not ready or has no room. The call may succeed later."""


class DeadlineError(UnavailableError):
    """The call's time ran out, with all the retries that fitted into it."""


class RefusedError(ServerError):
    """The server or a gateway turned the call down, or its certificate is not trusted. Retrying will not help."""


class TrainingError(LenetError):
    """A recipe or a training run that cannot go on."""


def one_line(error: BaseException) -> str:
    """Another library's message, fit to quote in one of ours."""
    return " ".join(str(error).split()) or type(error).__name__
