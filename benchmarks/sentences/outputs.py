"""Real statistical output, from the data sets that come with scikit-learn and statsmodels."""

SET_UP = """
import pandas as pd, statsmodels.api as sm, statsmodels.formula.api as smf
from scipy import stats
from sklearn import datasets, linear_model, metrics, model_selection
iris = datasets.load_iris(as_frame=True).frame.set_axis(
    ["sepal_length", "sepal_width", "petal_length", "petal_width", "species"], axis=1)
iris["species"] = iris.species.map(dict(enumerate(["setosa", "versicolor", "virginica"])))
diabetes = datasets.load_diabetes(as_frame=True, scaled=False).frame
"""
CODE = {
    "t-test": "a, b = (iris[iris.species == s].petal_length for s in ('versicolor', 'virginica'))\n"
    "result = stats.ttest_ind(a, b)\n"
    "print(a.mean(), b.mean(), result, result.confidence_interval())",
    "means": "print(iris.groupby('species').mean().round(3).to_string())",
    "regression": "fit = smf.ols('target ~ bmi + bp + age', diabetes).fit()\n"
    "print(fit.summary().tables[1], 'R2', fit.rsquared, 'n', fit.nobs)",
    "describe": "print(diabetes[['age', 'bmi', 'bp']].describe().to_string())",
    "correlation": "print(stats.pearsonr(diabetes.bmi, diabetes.target))\n"
    "print(stats.spearmanr(diabetes.age, diabetes.target))",
    "classifier": "X, y = datasets.load_wine(return_X_y=True)\n"
    "model = linear_model.RidgeClassifier()\n"
    "guess = model_selection.cross_val_predict(model, X[:, :4], y)\n"
    "print(metrics.classification_report(y, guess, target_names=['barolo', 'grigno', 'barbera']))",
}
