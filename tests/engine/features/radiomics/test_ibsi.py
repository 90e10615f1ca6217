"""The reference values of the Image Biomarker Standardisation Initiative (IBSI), with its own tolerances."""

import csv
from decimal import Decimal

import pytest

from sequela import radiomics

# IBSI's tag for each feature that we share with it.
TAGS = {
    "shape": {
        "MeshVolume": "morph_volume",
        "VoxelVolume": "morph_vol_approx",
        "SurfaceArea": "morph_area_mesh",
        "SurfaceVolumeRatio": "morph_av",
        "Compactness1": "morph_comp_1",
        "Compactness2": "morph_comp_2",
        "SphericalDisproportion": "morph_sph_dispr",
        "Sphericity": "morph_sphericity",
        "Maximum3DDiameter": "morph_diam",
        "MajorAxisLength": "morph_pca_maj_axis",
        "MinorAxisLength": "morph_pca_min_axis",
        "LeastAxisLength": "morph_pca_least_axis",
        "Elongation": "morph_pca_elongation",
        "Flatness": "morph_pca_flatness",
    },
    "firstorder": {
        "Mean": "stat_mean",
        "Variance": "stat_var",
        "Skewness": "stat_skew",
        "Kurtosis": "stat_kurt",
        "Median": "stat_median",
        "Minimum": "stat_min",
        "10Percentile": "stat_p10",
        "90Percentile": "stat_p90",
        "Maximum": "stat_max",
        "InterquartileRange": "stat_iqr",
        "Range": "stat_range",
        "MeanAbsoluteDeviation": "stat_mad",
        "RobustMeanAbsoluteDeviation": "stat_rmad",
        "Energy": "stat_energy",
        "RootMeanSquared": "stat_rms",
        "Entropy": "ih_entropy",
        "Uniformity": "ih_uniformity",
    },
    "glcm": {
        "MaximumProbability": "cm_joint_max",
        "JointAverage": "cm_joint_avg",
        "SumSquares": "cm_joint_var",
        "JointEntropy": "cm_joint_entr",
        "DifferenceAverage": "cm_diff_avg",
        "DifferenceVariance": "cm_diff_var",
        "DifferenceEntropy": "cm_diff_entr",
        "SumAverage": "cm_sum_avg",
        "SumEntropy": "cm_sum_entr",
        "JointEnergy": "cm_energy",
        "Contrast": "cm_contrast",
        "Id": "cm_inv_diff",
        "Idn": "cm_inv_diff_norm",
        "Idm": "cm_inv_diff_mom",
        "Idmn": "cm_inv_diff_mom_norm",
        "InverseVariance": "cm_inv_var",
        "Correlation": "cm_corr",
        "Autocorrelation": "cm_auto_corr",
        "ClusterTendency": "cm_clust_tend",
        "ClusterShade": "cm_clust_shade",
        "ClusterProminence": "cm_clust_prom",
        "Imc1": "cm_info_corr1",
        "Imc2": "cm_info_corr2",
    },
    "glrlm": {
        "ShortRunEmphasis": "rlm_sre",
        "LongRunEmphasis": "rlm_lre",
        "LowGrayLevelRunEmphasis": "rlm_lgre",
        "HighGrayLevelRunEmphasis": "rlm_hgre",
        "ShortRunLowGrayLevelEmphasis": "rlm_srlge",
        "ShortRunHighGrayLevelEmphasis": "rlm_srhge",
        "LongRunLowGrayLevelEmphasis": "rlm_lrlge",
        "LongRunHighGrayLevelEmphasis": "rlm_lrhge",
        "GrayLevelNonUniformity": "rlm_glnu",
        "GrayLevelNonUniformityNormalized": "rlm_glnu_norm",
        "RunLengthNonUniformity": "rlm_rlnu",
        "RunLengthNonUniformityNormalized": "rlm_rlnu_norm",
        "RunPercentage": "rlm_r_perc",
        "GrayLevelVariance": "rlm_gl_var",
        "RunVariance": "rlm_rl_var",
        "RunEntropy": "rlm_rl_entr",
    },
    "glszm": {
        "SmallAreaEmphasis": "szm_sze",
        "LargeAreaEmphasis": "szm_lze",
        "LowGrayLevelZoneEmphasis": "szm_lgze",
        "HighGrayLevelZoneEmphasis": "szm_hgze",
        "SmallAreaLowGrayLevelEmphasis": "szm_szlge",
        "SmallAreaHighGrayLevelEmphasis": "szm_szhge",
        "LargeAreaLowGrayLevelEmphasis": "szm_lzlge",
        "LargeAreaHighGrayLevelEmphasis": "szm_lzhge",
        "GrayLevelNonUniformity": "szm_glnu",
        "GrayLevelNonUniformityNormalized": "szm_glnu_norm",
        "SizeZoneNonUniformity": "szm_zsnu",
        "SizeZoneNonUniformityNormalized": "szm_zsnu_norm",
        "ZonePercentage": "szm_z_perc",
        "GrayLevelVariance": "szm_gl_var",
        "ZoneVariance": "szm_zs_var",
        "ZoneEntropy": "szm_zs_entr",
    },
    "gldm": {
        "SmallDependenceEmphasis": "ngl_lde",
        "LargeDependenceEmphasis": "ngl_hde",
        "LowGrayLevelEmphasis": "ngl_lgce",
        "HighGrayLevelEmphasis": "ngl_hgce",
        "SmallDependenceLowGrayLevelEmphasis": "ngl_ldlge",
        "SmallDependenceHighGrayLevelEmphasis": "ngl_ldhge",
        "LargeDependenceLowGrayLevelEmphasis": "ngl_hdlge",
        "LargeDependenceHighGrayLevelEmphasis": "ngl_hdhge",
        "GrayLevelNonUniformity": "ngl_glnu",
        "DependenceNonUniformity": "ngl_dcnu",
        "DependenceNonUniformityNormalized": "ngl_dcnu_norm",
        "GrayLevelVariance": "ngl_gl_var",
        "DependenceVariance": "ngl_dc_var",
        "DependenceEntropy": "ngl_dc_entr",
    },
    "ngtdm": {name: f"ngt_{name.lower()}" for name in ("Coarseness", "Contrast", "Busyness", "Complexity", "Strength")},
}

CONFIGURATION_C = {
    "resampledPixelSpacing": [2, 2, 2],
    "interpolator": "sitkLinear",
    "gridAlignment": "centre",
    "maskInterpolator": "sitkLinear",
    "roundIntensities": True,
    "resegmentRange": [-1000, 400],
    "binWidth": 25,
    "binOrigin": -1000,
}


def misses(folder, phantom, table, setting, planar, merged):
    """The features that are outside IBSI's tolerance. A tolerance of 0 means equal in the digits that it prints."""
    with (folder / "reference_values" / f"ibsi_1_reference_values_{table}.csv").open(encoding="utf-8-sig") as file:
        rows = {row["tag"]: row for row in csv.DictReader(file)}
    files = folder / phantom / "nifti"
    setting = setting | {"force2D": planar, "weightingNorm": "no_weighting" if merged else None}
    parameters = {"setting": setting, "featureClass": {family: list(tags) for family, tags in TAGS.items()}}
    ours = radiomics.extract(files / "image/phantom.nii.gz", files / "mask/mask.nii.gz", parameters).values
    # The two definitions that follow PyRadiomics: IBSI's kurtosis is the excess, and its covariance divides by N − 1.
    ours["original_firstorder_Kurtosis"] -= 3
    voxels = ours["original_shape_VoxelVolume"] / 2**3
    for axis in ("Major", "Minor", "Least"):
        ours[f"original_shape_{axis}AxisLength"] *= (voxels / (voxels - 1)) ** 0.5
    pooling = "_2_5D" if planar else "_3D"
    directional = pooling + ("_comb" if merged else "_avg")
    suffixes = {"shape": "", "firstorder": "", "glcm": directional, "glrlm": directional}
    found = {}
    for family, tags in TAGS.items():
        for name, tag in tags.items():
            row, value = rows[tag + suffixes.get(family, pooling)], ours[f"original_{family}_{name}"]
            expected = Decimal(row["reference value"])
            tolerance = float(row["tolerance"]) or 0.5 * 10.0 ** (expected.adjusted() - 2)
            if not abs(value - float(expected)) <= tolerance:
                found[f"{family}_{name}"] = value, float(expected), tolerance
    return found


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("merged", [False, True])
def test_digital_phantom(public_data, planar, merged):
    assert not misses(public_data("ibsi"), "ibsi_1_digital_phantom", "digital_phantom", {"binWidth": 1}, planar, merged)


@pytest.mark.parametrize("merged", [False, True])
def test_ct_phantom_in_configuration_c(public_data, merged):
    assert not misses(public_data("ibsi"), "ibsi_1_ct_radiomics_phantom", "config_C", CONFIGURATION_C, False, merged)


def test_configuration_c_needs_its_bin_origin(public_data):
    setting = CONFIGURATION_C | {"binOrigin": None}
    assert "glcm_JointAverage" in misses(
        public_data("ibsi"), "ibsi_1_ct_radiomics_phantom", "config_C", setting, False, False
    )
