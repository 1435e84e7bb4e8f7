from ..gradients import both, real, transforms

TWO_AXES = ("", "s=(2, 5), axes=(1, 0), norm='ortho'")
CASES = [
    *transforms(both, "fft2 ifft2 irfft2", *TWO_AXES),
    *transforms(real, "rfft2", *TWO_AXES),
    *both(
        [(2, 9), (4,)],
        "tx.stft(a, 4, window=b), tx.stft(a[0], 5, 3, 4, b, False, normalized=True)",
        "tx.stft(a, 6, 2, pad_mode='constant', onesided=False, return_complex=False)",
        "tx.stft(a, 8, 1, center=False), tx.stft(a, 2, 5)",
    ),
    *real(
        [(2, 4, 3), (2, 4, 3), (4,)],
        "tx.istft(a + 1j * b, 6, 2, 4, c.exp()), tx.istft(a + 1j * b, 7, 1, length=12)",
        "tx.istft(a[0] + 1j * b[1], 4, 3, window=c.exp(), center=False, return_complex=True)",
    ),
]
