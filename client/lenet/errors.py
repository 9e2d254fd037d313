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
    """Triton cannot be started or reached, or it refused a request."""


class TrainingError(LenetError):
    """A recipe or a training run that cannot go on."""


def one_line(error: BaseException) -> str:
    """Another library's message, fit to quote in one of ours."""
    return " ".join(str(error).split()) or type(error).__name__
