"""What `ogive fit` and `ogive predict` do, written as a user of pandas and scikit-learn would."""

import argparse

import joblib
import pandas as pd


def encoded(frame, levels):
    kinds = {name: pd.CategoricalDtype(values) for name, values in levels.items()}
    return pd.get_dummies(frame.astype(kinds), columns=list(levels), drop_first=True)


def fit(path, target, out):
    from sklearn import metrics
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict, train_test_split
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    X = pd.read_csv(path)
    y = X.pop(target)
    levels = {name: sorted(X[name].unique()) for name in X.select_dtypes(exclude="number")}
    X = encoded(X, levels)
    model = make_pipeline(StandardScaler(), LogisticRegression())
    if len(X) < 50_000:
        truth, chances = y, cross_val_predict(model, X, y, method="predict_proba")
    else:
        X_train, X_test, y_train, truth = train_test_split(X, y, test_size=0.2, random_state=0)
        chances = model.fit(X_train, y_train).predict_proba(X_test)
    model.fit(X, y)
    guesses = model.classes_[chances.argmax(axis=1)]
    chances = chances[:, 1] if len(model.classes_) == 2 else chances
    print(pd.DataFrame(model[-1].coef_, columns=X.columns).T)
    print(metrics.classification_report(truth, guesses), metrics.confusion_matrix(truth, guesses))
    print(metrics.log_loss(truth, chances), metrics.brier_score_loss(truth, chances))
    print(metrics.roc_auc_score(truth, chances, multi_class="ovr"))
    joblib.dump((model, levels), out)


def predict(model_path, path, out):
    model, levels = joblib.load(model_path)
    chances = model.predict_proba(encoded(pd.read_csv(path), levels)[model.feature_names_in_])
    scores = pd.DataFrame(chances, columns=model.classes_)
    scores.insert(0, "predicted", model.classes_[chances.argmax(axis=1)])
    scores.to_csv(out, index=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["fit", "predict"])
    parser.add_argument("paths", nargs="+")
    parser.add_argument("--target")
    parser.add_argument("--out")
    arguments = parser.parse_args()
    if arguments.step == "fit":
        fit(*arguments.paths, arguments.target, arguments.out)
    else:
        predict(*arguments.paths, arguments.out)
