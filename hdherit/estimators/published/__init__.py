"""From statistics as they are published to the t tests that the estimators take."""
