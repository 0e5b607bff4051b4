from .standing import project_status as project_status
