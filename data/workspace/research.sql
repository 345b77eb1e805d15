-- The papers are real; the citation counts and the experiments are illustrative.
CREATE TABLE papers (
    id INTEGER PRIMARY KEY,
    title TEXT NOT NULL,
    authors TEXT NOT NULL,
    year INTEGER NOT NULL,
    citations INTEGER NOT NULL,
    venue TEXT NOT NULL
);

INSERT INTO papers VALUES
    (1, 'Attention Is All You Need', 'Vaswani et al.', 2017, 95000, 'NeurIPS'),
    (2, 'BERT', 'Devlin et al.', 2019, 72000, 'NAACL'),
    (3, 'Retrieval-Augmented Generation', 'Lewis et al.', 2020, 4600, 'NeurIPS'),
    (4, 'Language Models are Few-Shot Learners', 'Brown et al.', 2020, 28000, 'NeurIPS'),
    (5, 'ReAct', 'Yao et al.', 2022, 5300, 'ICLR'),
    (6, 'Toolformer', 'Schick et al.', 2023, 3100, 'NeurIPS'),
    (7, 'Chain-of-Thought Prompting', 'Wei et al.', 2022, 8900, 'NeurIPS');

CREATE TABLE experiments (
    exp_id INTEGER PRIMARY KEY,
    model TEXT NOT NULL,
    accuracy REAL,
    status TEXT NOT NULL
);

INSERT INTO experiments VALUES
    (1, 'baseline-small', 0.612, 'completed'),
    (2, 'baseline-large', 0.704, 'completed'),
    (3, 'retrieval-small', 0.731, 'completed'),
    (4, 'retrieval-large', 0.816, 'completed'),
    (5, 'agent-small', NULL, 'failed'),
    (6, 'agent-small', 0.758, 'completed'),
    (7, 'agent-large', 0.853, 'completed'),
    (8, 'agent-large', NULL, 'running');
