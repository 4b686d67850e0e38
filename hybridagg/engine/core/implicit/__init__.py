"""The implicit method, for stiff flows of any size. None of it is compiled for one model.

`tape` evaluates the rates at all points of a step at once, as `hardware.Lanes`. `stiffness` says
when a flow needs the method. `radau` takes its steps, with the matrices of `tableau`, the linear
algebra of `sparse`, and the errors that `floors` allows a state which is small.
"""
