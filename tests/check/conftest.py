from tests.support.command_line import empty_project

__all__ = ["empty_project"]
