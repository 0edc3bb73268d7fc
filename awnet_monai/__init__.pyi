from .abdomen.assessment import AssessOrgansd
from .abdomen.augmentation import RandContrastd, RandRemapd, RandWarpd
from .abdomen.cluster_files import ClusterPicture, ClusterVolume
from .abdomen.clusters import LearnClusters, NameClusters, PublishClusters, cluster_model
from .abdomen.datasets import companion_scans, labelled_scans, reference_scan, training_scans
from .abdomen.features import ClusterFeaturesd, Describer
from .abdomen.measures import OrganMeasures
from .abdomen.postprocessing import ClusterCRFd, ClusterMapd, DenseCRFd
from .abdomen.preprocessing import LoadScand, PrepareScand
from .abdomen.pseudo_labels import LabelByClusters, LabelByDraft, LabelByMatching, LabelByWeights, MaskFolder
from .abdomen.scores import OrganScorer
from .abdomen.teaching import Reference, Start, Teaching
from .api import Measurer, Segmenter, measure, segment
from .bundle.location import companions_of
from .bundle.publishing import Publisher
from .bundle.workflow import start_run
from .engines.cohort.analysis import Analysis
from .engines.cohort.pipeline import Pipeline
from .engines.cohort.provenance import Provenance
from .engines.cohort.runner import CohortRunner
from .engines.cohort.serving import Postprocessing, Preprocessing
from .engines.processes import leave_processes
from .engines.training.labels import KnownOnlyd, LoadLabelsd
from .engines.training.log import LogWriter
from .engines.training.plan import plan_training, starting_network
from .engines.training.samples import SampleSet
from .engines.training.schedules import CosineSchedule, StepSchedule
from .engines.training.stages import Fit, Training
from .engines.training.trainer import Trainer
from .engines.training.validation import OneByOne
from .errors import AwnetError
from .inference.crf import DenseCRF
from .inference.overlap import OverlapInferer
from .inference.precision import choose_device
from .inference.restoring import RestoreMasksd
from .inference.transforms import ConfidenceOfStructuresd, MergeChannelsd, ThresholdStructuresd, TidyStructuresd
from .io.cases.finding import find_photos, find_volumes
from .io.cases.listing import Cases
from .io.labels.pairing import with_masks
from .io.labels.reader import LabelReader
from .io.study.outputs import mask_files, probability_files
from .losses.ncut import SoftNCutLoss
from .losses.objectives import SupervisedObjective, WNetObjective
from .model.declaration import Declaration, declare
from .model.structures import Structure
from .model.weights import load_network, read_declaration, save_model
from .networks.wnet2d import AttentionWNet2D
from .networks.wnet3d import AttentionWNet3D
from .report.page import Report
from .report.pictures import ErrorPicture, Overlay, Preview
from .report.views import View
from .retina.augmentation import RandAppearanced, RandFieldd, RandLesionsd, RandPatchd, RandVesselsd
from .retina.companions import AddCompanionsd
from .retina.datasets import labelled_photos
from .retina.explanation import Explanation
from .retina.field_file import FieldMask
from .retina.guides import PhotoGuides
from .retina.measures import PhotoMeasures
from .retina.paper_augmentation import RandBrightnessContrastd, RandOpticalDistortiond
from .retina.postprocessing import AssessTreesd, ClearRimd
from .retina.preprocessing import LoadPhotod, PreparePhotod
from .retina.scores import PhotoScorer
from .retina.segment_table import SegmentTable
from .segmentation import Segmentation

__version__: str
