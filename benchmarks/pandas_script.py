"""What each `ogive` command does, written as a user of pandas and scikit-learn or statsmodels would."""

import argparse
import base64
import io
from pathlib import Path

import joblib
import numpy as np
import pandas as pd


def read(path):
    if path.endswith(".xlsx"):
        return pd.read_excel(path, engine="calamine")
    return pd.read_parquet(path) if path.endswith(".parquet") else pd.read_csv(path)


def encoded(frame, levels):
    kinds = {name: pd.CategoricalDtype(values) for name, values in levels.items()}
    return pd.get_dummies(frame.astype(kinds), columns=list(levels), drop_first=True)


def training_rows(path, target):
    X = read(path).drop(columns="id", errors="ignore")
    y = X.pop(target)
    levels = {name: sorted(X[name].unique()) for name in X.select_dtypes(exclude="number")}
    return encoded(X, levels), y, levels


def new_model():
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return make_pipeline(StandardScaler(), LogisticRegression())


def judge(classes, truth, chances):
    from sklearn import metrics

    guesses = classes[chances.argmax(axis=1)]
    chances = chances[:, 1] if len(classes) == 2 else chances
    print(metrics.classification_report(truth, guesses), metrics.confusion_matrix(truth, guesses))
    print(metrics.log_loss(truth, chances), metrics.brier_score_loss(truth, chances, pos_label=classes[-1]))
    print(metrics.roc_auc_score(truth, chances, multi_class="ovr"))


def fit(path, target, out=None, report=None):
    from sklearn.model_selection import cross_val_predict, train_test_split

    X, y, levels = training_rows(path, target)
    model = new_model()
    if len(X) < 50_000:
        truth, chances = y, cross_val_predict(model, X, y, method="predict_proba")
    else:
        X_train, X_test, y_train, truth = train_test_split(X, y, test_size=0.2, random_state=0)
        chances = model.fit(X_train, y_train).predict_proba(X_test)
    model.fit(X, y)
    print(pd.DataFrame(model[-1].coef_, columns=X.columns).T)
    judge(model.classes_, truth, chances)
    if out:
        joblib.dump((model, levels), out)
    if report:
        write_report(model, X, truth, chances, report)


def errors(path, target):
    """Maximum likelihood with standard errors, as `ogive fit` gives, but judged on no held-out rows."""
    from statsmodels.discrete.discrete_model import Logit, MNLogit

    X, y, _ = training_rows(path, target)
    model = Logit if y.nunique() == 2 else MNLogit
    print(model(pd.factorize(y, sort=True)[0], X.astype(float).assign(Intercept=1.0)).fit().summary())


def write_report(model, X, truth, chances, path):
    """The nine figures of ogive's report, without its intervals, bootstrap and tests."""
    from matplotlib.figure import Figure
    from sklearn import calibration, metrics

    figures, classes = [], model.classes_

    def axes():
        figures.append(Figure(layout="constrained"))
        return figures[-1].add_subplot()

    table = pd.DataFrame(model[-1].coef_, columns=X.columns).T
    strongest, typical = table.abs().max(axis=1).nlargest(25).index, X.median()
    axes().barh(strongest, np.exp(table.loc[strongest].iloc[:, -1]), log=True)
    for name in strongest[:4]:
        grid = pd.DataFrame([typical] * 200)
        grid[name] = np.linspace(float(X[name].min()), float(X[name].max()), 200)
        axes().plot(grid[name], model.predict_proba(grid)[:, -10:])
    guesses = classes[chances.argmax(axis=1)]
    metrics.ConfusionMatrixDisplay.from_predictions(
        truth, guesses, ax=axes(), include_values=len(classes) <= 12
    )
    for display in (metrics.RocCurveDisplay, metrics.PrecisionRecallDisplay, calibration.CalibrationDisplay):
        ax = axes()
        for k in range(len(classes) == 2, min(len(classes), 10)):
            display.from_predictions(truth == classes[k], chances[:, k], ax=ax)
    page = [table.loc[strongest].to_html()]
    for figure in figures:
        figure.savefig(image := io.BytesIO(), format="svg")
        page.append(f'<img src="data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}">')
    Path(path).write_text("\n".join(page))


def scored(model_path, frame):
    model, levels = joblib.load(model_path)
    return model.classes_, model.predict_proba(encoded(frame, levels)[model.feature_names_in_])


def predict(model_path, path, out):
    classes, chances = scored(model_path, read(path))
    scores = pd.DataFrame(chances, columns=classes.astype(str))
    scores.insert(0, "predicted", classes[chances.argmax(axis=1)])
    (scores.to_parquet if out.endswith(".parquet") else scores.to_csv)(out, index=False)


def evaluate(model_path, path, target):
    frame = read(path)
    classes, chances = scored(model_path, frame)
    judge(classes, frame[target], chances)


def separable(path, target):
    """The verdict and the fitted accuracy, without ogive's search for the best boundary."""
    from scipy.optimize import linprog

    X, y, _ = training_rows(path, target)
    rows, classes = np.column_stack((np.ones(len(X)), X.to_numpy(float))), np.unique(y)
    for label in classes[int(len(classes) == 2) :]:
        signed = rows * np.where(y == label, -1, 1)[:, None]
        found = linprog(np.zeros(rows.shape[1]), signed, -np.ones(len(rows)), bounds=(None, None))
        print(label, found.success, new_model().fit(X, y == label).score(X, y == label))


def export(model_path):
    (scaler, model), _ = joblib.load(model_path)
    for intercept, slopes in zip(model.intercept_, model.coef_ / scaler.scale_, strict=True):
        terms = (f'{slope} * "{name}"' for slope, name in zip(slopes, scaler.feature_names_in_, strict=True))
        print(f"SELECT {intercept - slopes @ scaler.mean_} + {' + '.join(terms)} FROM data")


if __name__ == "__main__":
    steps = {step.__name__: step for step in (fit, errors, predict, evaluate, separable, export)}
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument("step", choices=steps)
    parser.add_argument("paths", nargs="+")
    for option in ("--target", "--out", "--report"):
        parser.add_argument(option)
    arguments = vars(parser.parse_args())
    steps[arguments.pop("step")](*arguments.pop("paths"), **arguments)
