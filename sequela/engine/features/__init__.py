"""Numbers measured on a case: DVHs, ventilation, radiomics and the feature sets built from them."""
