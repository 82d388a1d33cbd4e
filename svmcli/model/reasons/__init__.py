"""Why a model answers as it does: found by changing encoded rows and asking again, so it holds for every model."""
