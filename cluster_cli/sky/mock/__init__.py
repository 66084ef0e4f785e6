"""Simulated fields whose clusters are known."""

from cluster_cli.sky.mock.catalog import Mock, mock_catalog
from cluster_cli.sky.mock.settings import MockSettings
from cluster_cli.sky.mock.survey import MockSurvey, mock_survey
from cluster_cli.sky.mock.survey_settings import SurveySettings

__all__ = ["Mock", "MockSettings", "MockSurvey", "SurveySettings", "mock_catalog", "mock_survey"]
