% The layout of the made-up trial reports. To make one again, in this folder:
%   pdflatex -output-directory=/tmp alpha.tex && cp /tmp/alpha.pdf ../review/papers/
\LoadClass[11pt]{article}
\RequirePackage[a4paper,margin=28mm]{geometry}
\RequirePackage{booktabs}
\pdfinfoomitdate=1 \pdftrailerid{} \pdfsuppressptexinfo=-1 \pdfgentounicode=1
\def\@oddfoot{Fictional: the drug, trial, authors and journal are made up.\hfil\thepage}
\setlength{\parskip}{4pt}
% Journal and issue, DOI, first page, title, authors.
\newcommand{\front}[5]{\setcounter{page}{#3}\noindent #1\\doi:#2\par\bigskip
  {\raggedright\noindent\Large\bfseries #4\par}\medskip\noindent #5\par}
\newcommand{\head}[1]{\par\bigskip\noindent\textbf{#1}\par\nobreak\noindent\ignorespaces}
% Caption, columns, rows, footnote.
\newcommand{\tab}[4]{\par\bigskip\noindent\begin{minipage}{\linewidth}#1\par\smallskip
  \begin{tabular}{#2}#3\end{tabular}\par\smallskip #4\end{minipage}\par\bigskip}
