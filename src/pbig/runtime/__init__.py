"""What every process needs: settings, logs, files, batching and serving."""
