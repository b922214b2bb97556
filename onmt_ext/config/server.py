"""The options of the server."""

from dataclasses import dataclass

from onmt_ext.config.option import Config, option

DEFAULT_MODEL_CONFIG = "available_models/conf.json"


@dataclass(frozen=True, kw_only=True)
class ServerConfig(Config):
    """The server"""

    model_config: str | None = option(
        None,
        f"OpenNMT-py's JSON file of models. Without -model it is {DEFAULT_MODEL_CONFIG}.",
        flags=("-m", "-config", "--config"),
        common=True,
    )
    ip: str = option(
        "127.0.0.1", "The address to listen on. 0.0.0.0 lets in all who can reach it.", common=True
    )
    port: int = option(
        5000, "The port; 0 takes a free one.", at_least=0, at_most=65535, common=True
    )
    url_root: str = option("/translator", "What the routes begin with.")
    max_body: int = option(1 << 20, "The most bytes in a request.", at_least=1)
    max_text: int = option(10_000, "The most characters in one text.", at_least=1)
    max_queue: int = option(
        10_000,
        "The most lines that can wait. One request counts for a quarter of this at most.",
        at_least=1,
    )
    read_timeout: float = option(
        15.0, "The seconds that a client has to send a request.", at_least=0.1
    )
    allowed_hosts: tuple[str, ...] = option((), "Names by which a proxy may address the server.")
    debug: bool = option(False, "Log each request's route and status.", flags=("-d",))
