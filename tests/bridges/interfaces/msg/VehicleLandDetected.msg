bool landed
