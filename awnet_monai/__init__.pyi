from .api import Segmentation, Segmenter, segment
from .engines.bundle import Publisher, load_network, start_from
from .engines.cohort import CohortRunner
from .engines.configs import flag, open_inference
from .engines.log import TrainingLog
from .engines.pipeline import Pipeline
from .engines.processes import join_processes, leave_processes
from .engines.program import start_program
from .engines.samples import SampleSet
from .engines.schedules import CosineSchedule, StepSchedule
from .engines.trainer import Trainer
from .engines.validator import Validator
from .errors import AwnetError
from .inference.crf import DenseCRF
from .inference.overlap import OverlapInferer
from .inference.precision import choose_device
from .io.cases import find_photos, find_volumes
from .io.outputs import PhotoOutput, VolumeOutput
from .io.weights import read_description, save_model
from .liver.augmentation import RandContrastd, RandRemapd, RandWarpd
from .liver.datasets import companion_scans, few_labelled_scans, labelled_scans, reference_scan, unlabelled_scans
from .liver.discovery import Discovery
from .liver.growing import GrowOrgand
from .liver.measures import AssessOrgand, MeasureOrgand
from .liver.postprocessing import ClusterMapd, DenseCRFd, MergeClustersd, OrganMaskd
from .liver.preprocessing import PrepareVolumed, ReadVolumed
from .liver.scores import OrganScorer
from .losses.ncut import SoftNCutLoss
from .losses.objectives import SupervisedObjective, WNetObjective
from .networks.wnet2d import AttentionWNet2D
from .networks.wnet3d import AttentionWNet3D
from .report.overlays import ClusterPicture, Overlay, Preview, draw_photo, draw_volume
from .report.page import Report
from .retina.augmentation import RandAppearanced, RandLesionsd, RandPatchd
from .retina.datasets import labelled_photos
from .retina.explanation import Explanation
from .retina.measures import AssessVesselsd, MeasureVesselsd
from .retina.paper_augmentation import RandBrightnessContrastd, RandOpticalDistortiond
from .retina.postprocessing import VesselMaskd
from .retina.preprocessing import FindFieldOfViewd, PreparePhotod, ReadPhotod
from .retina.scores import VesselScorer

__version__: str
