"""The worker: runs jobs that Celery brings, or with no broker, those that it finds."""
