from . import cli as cli
from . import models as models
from .common.errors import InputError as InputError
from .dimension.intrinsic import IntrinsicDimension as IntrinsicDimension
from .dimension.intrinsic import dimension_by_class as dimension_by_class
from .dimension.intrinsic import intrinsic_dimension as intrinsic_dimension
from .dimension.sklearn_api import DimensionEstimator as DimensionEstimator
from .neighbours.knn import knn as knn
from .rules.thesis import p_prime as p_prime
from .rules.thesis import suggest_keep_prob as suggest_keep_prob
from .runs.complexity import measure_run as measure_run
from .runs.config import default_config as default_config
from .runs.config import load_config as load_config
from .runs.prediction import Predictions as Predictions
from .runs.prediction import predict as predict
from .runs.records import Summary as Summary
from .runs.train import train as train
from .studies.complexity.study import complexity_study as complexity_study
from .studies.sweep.report import report as report
from .studies.sweep.runner import sweep as sweep
from .training.complexity import neuron_loss as neuron_loss
from .training.complexity import sensitivity as sensitivity
from .training.complexity import sharpness as sharpness
from .training.complexity import weight_norm as weight_norm
from .training.sam import sam as sam

__version__: str
