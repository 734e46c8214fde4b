"""The batched environment. Where Gymnasium is installed, importing this registers its ids."""

from importlib.util import find_spec

if find_spec("gymnasium"):
    from narcp_ros.env.gymnasium_face import register_tasks

    register_tasks()
